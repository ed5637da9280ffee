#pragma once

#include <list>

#include "guest/process.hpp"
#include "protocol/channel.hpp"

namespace space::guest {

// The commands that the host has started, and the calls that concern them.
class ProcessTable {
 public:
  explicit ProcessTable(const System& system);

  Task<> serve(protocol::Channel& channel, protocol::Attach request);
  Task<> serve(protocol::Channel& channel, protocol::Control request);
  Task<> serve(protocol::Channel& channel, protocol::OpenInput request);
  Task<> serve(protocol::Channel& channel, protocol::ListProcesses request);
  Task<> serve(protocol::Channel& channel, protocol::HoldOutput request);
  void release_output();
  // Starts a process in place of any that has ended under that id.
  std::shared_ptr<Process> restart(const std::string& id, const protocol::ProcessSpec& spec);

 private:
  struct Entry {
    std::string id;
    std::shared_ptr<Process> process;
  };

  std::shared_ptr<Process> find(const std::string& id);
  std::shared_ptr<Process> require(const std::string& id);
  std::shared_ptr<Process> start(const std::string& id, const protocol::ProcessSpec& spec);
  void keep_within_budget(OutputLog& grown);

  System system_;
  size_t least_budget_;
  std::list<Entry> entries_;  // Oldest first.
};

}  // namespace space::guest
