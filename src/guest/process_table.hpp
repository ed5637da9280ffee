#pragma once

#include <list>

#include "guest/process.hpp"
#include "protocol/channel.hpp"

namespace space::guest {

// The commands that the host has started, and the calls that concern them.
class ProcessTable {
 public:
  explicit ProcessTable(const System& system);

  Task<> attach(protocol::Channel& channel, protocol::Attach request);

 private:
  struct Entry {
    std::string id;
    std::shared_ptr<Process> process;
  };

  std::shared_ptr<Process> find(const std::string& id);
  std::shared_ptr<Process> start(const std::string& id, const protocol::ProcessSpec& spec);
  void keep_within_budget(OutputLog& grown);

  System system_;
  size_t output_budget_;
  std::list<Entry> entries_;  // Oldest first.
};

}  // namespace space::guest
