#pragma once

#include "node/capacity/node_memory.hpp"
#include "node/machines/machine_table.hpp"
#include "node/storage/snapshot_writer.hpp"

namespace space::node {

// Pauses and resumes machines, and saves a paused machine as a snapshot.
class MachinePauser {
 public:
  MachinePauser(MachineTable& table, const NodeMemory& memory, Admission& admission)
      : table_(table), memory_(memory), admission_(admission) {}

  // Asks the guest to write its cached files to disk. A failure or a timeout is only logged.
  Task<> flush(SandboxId id);
  // Pauses a running machine, after closing the calls to its agent. Its files are written
  // out first, while it still runs.
  Task<> freeze(runtime::Runtime& runtime, SandboxId id);
  // Resumes a frozen machine, and corrects its guest's clock.
  Task<> thaw(runtime::Runtime& runtime, SandboxId id);
  // Writes a frozen machine's memory and disk into `folder`, and returns the unfinished snapshot.
  // The machine is frozen afterwards too. On gVisor, it runs meanwhile to stop its containers.
  Task<SnapshotWriter> save(runtime::Runtime& runtime, SandboxId id, fs::path folder);

 private:
  template <class Request>
  Task<protocol::Ok> send_best_effort(SandboxId id, Request request, const char* purpose);
  Task<Admission::Ticket> reserve_to_save(int64_t mib);

  MachineTable& table_;
  const NodeMemory& memory_;
  Admission& admission_;
};

}  // namespace space::node
