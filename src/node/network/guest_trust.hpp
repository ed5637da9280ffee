#pragma once

#include "node/machines/machine_table.hpp"

namespace space::node {

// Tells the guests whose TLS is intercepted so, and gives them the files that they then need.
class GuestTrust {
 public:
  GuestTrust(MachineTable& table, fs::path scratch) : table_(table), scratch_(std::move(scratch)) {}

  // Throws if the guest does not answer. An agent of version 0.1 refuses, which is no error.
  Task<> tell(SandboxId id, protocol::SetTrust request);

 private:
  Task<std::string> ask(const SandboxId& id, const protocol::SetTrust& request);

  MachineTable& table_;
  fs::path scratch_;
  Semaphore making_{1};
  std::map<std::string, std::string> files_;  // Made at their first use.
};

}  // namespace space::node
