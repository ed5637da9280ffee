// What happens to a sandbox by itself, and when.
#pragma once

#include "model/operation.hpp"

namespace space {

struct Deadline {
  Time at;
  OperationKind kind = OperationKind::delete_sandbox;
  bool is_idle = false;  // Use of the sandbox would postpone it.
};

// When its idle policy will next change the sandbox, if no one uses it.
std::optional<Time> idle_expiry(Sandbox sandbox);
// That, or the end of its lifetime or retention, or its next periodic checkpoint.
std::optional<Deadline> next_deadline(const Sandbox& sandbox);

}  // namespace space
