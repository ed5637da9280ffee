#pragma once

#include "node/machines/machine_launcher.hpp"
#include "node/machines/machine_parker.hpp"
#include "node/machines/machine_pauser.hpp"
#include "node/machines/machine_table.hpp"

namespace space::node {

// Owns the parts that run machines on one node. It needs no control plane, so commands such as
// `space doctor` and `space down` can use it without a server.
//
// Operations that change one sandbox must not overlap, whichever parts they belong to. Queries and
// calls to a guest's agent may run at any time. Every operation can be retried, also by another
// server after a crash.
struct NodeCore {
  // Adopts the machines that an earlier server left running. Blocks.
  NodeCore(const Executor& executor, Settings node_settings);

  // Stops the background tasks, and leaves the machines running. If there are none, nothing stays
  // mounted. Await this before destruction.
  Task<> detach();

  // Each member uses only those above it, so this order is safe to construct and to destroy. In
  // particular, a machine in `table` returns its memory to `admission` when it is destroyed.
  const Settings settings;
  const runtime::Cgroup cgroup;
  CowFileSystem cow;
  ObjectStore objects{settings.data_dir};
  ArtifactStore artifacts{objects};
  const NodeMemory memory;
  Admission admission;
  NetnsPool netns_pool;
  MachineTable table;
  MachineLauncher launcher{table, objects, artifacts, admission, netns_pool};
  MachinePauser pauser{table, memory, admission};
  MachineParker parker{table, launcher};

 private:
  Task<> leave_machines();

  TaskGroup background_;
};

}  // namespace space::node
