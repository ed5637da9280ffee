#pragma once

#include <list>

#include "guest/process.hpp"
#include "protocol/channel.hpp"

namespace space::guest {

// The commands that the host has started, and the calls that concern them.
class ProcessTable {
 public:
  explicit ProcessTable(const AgentContext& context);

  Task<> serve(protocol::Channel& channel, protocol::Attach request);
  Task<> serve(protocol::Channel& channel, protocol::Control request);
  Task<> serve(protocol::Channel& channel, protocol::OpenInput request);
  Task<> serve(protocol::Channel& channel, protocol::ListProcesses request);
  // For the readers that a freeze is about to cut off.
  void hold_output();
  void release_output();
  // Starts a process in place of any that has ended under that id.
  Task<std::shared_ptr<Process>> restart(const std::string& id, const protocol::ProcessSpec& spec);

 private:
  struct Entry {
    std::string id;
    std::shared_ptr<Process> process;
  };

  std::shared_ptr<Process> find(const std::string& id);
  std::shared_ptr<Process> require(const std::string& id);
  Task<> start_once(const std::string& id, const protocol::ProcessSpec& spec,
                    std::shared_ptr<Process>& process);
  void make_room();
  void enforce_output_budget(OutputLog& grown);

  AgentContext context_;
  size_t min_budget_;
  std::list<Entry> entries_;  // Oldest first.
  Semaphore start_mutex_{1};
};

}  // namespace space::guest
