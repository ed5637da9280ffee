#pragma once

#include "runtime/host/cgroup.hpp"

namespace space::node {

// Returns the disk space that a node keeps in reserve for what its sandboxes can consume between
// two checks. It is also the upper bound of NodeMemory::margin_bytes, the same reserve for memory.
// It grows with the number of CPUs.
int64_t safety_margin_bytes();

// Measures the physical memory that a node's sandboxes may use. The node freezes and suspends
// sandboxes to keep them within that total.
class NodeMemory {
 public:
  // If `given_mib` is 0, the total is the host's memory minus a reserve of 5%, which is at least
  // 256 MiB and at most 2 GiB. In any case the total leaves the host `margin_bytes` plus 128 MiB.
  NodeMemory(runtime::Cgroup sandboxes, int64_t given_mib);

  int64_t total_mib() const { return total_mib_; }
  int64_t margin_bytes() const;
  // Negative if the sandboxes use more than the total, or if the host itself is running out.
  int64_t free_mib() const;
  // Sets the memory limit of the sandboxes' parent cgroup a little above the total. That limit is
  // the last resort, and protects the host. It is not set if the sandboxes already use that much.
  void enforce() const;

 private:
  runtime::Cgroup sandboxes_;
  int64_t host_mib_;
  int64_t total_mib_;
};

}  // namespace space::node
