#pragma once

#include "runtime/runtime.hpp"

namespace space::node {

// The operator's limits on one sandbox. Where one is 0, the limit follows from the host.
struct Ceilings {
  int64_t vcpu = 0;
  int64_t memory_mib = 0;
  int64_t disk_mib = 0;
  int64_t processes = 0;

  // Returns the largest sandbox that a node takes, given its memory for all sandboxes. Blocks.
  Size largest(const runtime::Traits& engine, int64_t node_mib, const fs::path& data_dir) const;
  // Returns a sandbox's limit on processes and threads together.
  int64_t process_limit(const Size& size) const;
};

}  // namespace space::node
