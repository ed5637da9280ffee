#pragma once

#include "runtime/host/cgroup.hpp"

namespace space::node {

// How much disk space, and at most how much memory, a node keeps in hand for what its sandboxes can
// take between two of its checks. That grows with the number of CPUs.
int64_t safety_margin_bytes();

// The memory that a node's sandboxes may really use. The node holds and suspends sandboxes to keep
// them within it.
class NodeMemory {
 public:
  // With 0, what the host has, less a twentieth for itself: between 256 MiB and 2 GiB. The total
  // always leaves the host one margin, and 128 MiB more.
  NodeMemory(runtime::Cgroup sandboxes, int64_t given_mib);

  int64_t total_mib() const { return total_mib_; }
  int64_t margin_bytes() const;
  // Negative once the sandboxes are past the total, or the host itself is running out.
  int64_t free_mib() const;
  // Sets the kernel's limit a little above the total. It is the last resort, and protects the host.
  void enforce() const;

 private:
  runtime::Cgroup sandboxes_;
  int64_t host_mib_;
  int64_t total_mib_;
};

}  // namespace space::node
