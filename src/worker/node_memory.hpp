#pragma once

#include "runtime/host/cgroup.hpp"

namespace space::worker {

// The memory that a node's sandboxes may really use. Their common cgroup is held to it, so if they
// all grow at once the kernel ends one of them, and never the server or the host.
class NodeMemory {
 public:
  // With 0, what the host has, less a twentieth for itself: between 256 MiB and 2 GiB.
  NodeMemory(runtime::Cgroup sandboxes, int64_t given_mib);

  int64_t total_mib() const { return total_mib_; }
  int64_t free_mib() const;
  void enforce() const;

 private:
  runtime::Cgroup sandboxes_;
  int64_t total_mib_;
};

}  // namespace space::worker
