#pragma once

#include <list>

#include "guest/process.hpp"
#include "protocol/channel.hpp"

namespace space::guest {

// Holds the running and recently ended commands by id, and serves the calls that concern them.
class ProcessTable {
 public:
  explicit ProcessTable(const AgentContext& context);

  Task<> serve(protocol::Channel& channel, protocol::Attach request);
  Task<> serve(protocol::Channel& channel, protocol::Control request);
  Task<> serve(protocol::Channel& channel, protocol::OpenInput request);
  Task<> serve(protocol::Channel& channel, protocol::ListProcesses request);
  // Calls Process::hold_output on every process, before a pause cuts off their readers.
  void hold_output();
  void release_output();
  // Starts a process under `id`, replacing the record of any earlier process with that id.
  Task<std::shared_ptr<Process>> restart(const std::string& id, const protocol::ProcessSpec& spec);
  std::shared_ptr<Process> find(const std::string& id);  // Returns null if there is none.

 private:
  struct Entry {
    std::string id;
    std::shared_ptr<Process> process;
  };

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
