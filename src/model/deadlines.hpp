// Computes when the server next acts on a sandbox by itself: for its idle policy, a time limit or a
// periodic checkpoint.
#pragma once

#include "model/operation.hpp"

namespace space {

// An operation that the server will start by itself at the time `at`.
struct Deadline {
  Time at;
  OperationKind kind = OperationKind::delete_sandbox;
  ChangeCause cause = ChangeCause::idle;

  // Returns whether the idle policy has set it, so that using the sandbox postpones it.
  bool is_idle() const { return cause == ChangeCause::idle; }
};

// Returns when the idle policy will next change the sandbox's state, if no one uses the sandbox.
std::optional<Time> idle_expiry(Sandbox sandbox);
// Returns the earliest of the sandbox's deadlines: an idle stage, the end of its time to live, of
// its maximum lifetime or of its retention while suspended, or its next periodic checkpoint.
std::optional<Deadline> next_deadline(const Sandbox& sandbox);

}  // namespace space
