// How a step says what a failure leaves behind.
//
// By default, a step that throws is retried, up to kMaxAttempts attempts in all, because it may
// have done something that cannot be undone. A step wraps each part that it can give up in
// `on_failure_leave`. If such a part throws, the operation fails and the sandbox is left in the
// named state. Even then the step is retried after an outage (see `is_outage`), and a create after
// any Code::unavailable.
#pragma once

#include "base/async.hpp"
#include "model/sandbox.hpp"

namespace space::control {

// Carries an exception from a part of a step that can be given up to `run_operation`, together with
// the state in which the failure has left the sandbox. Nothing in between should catch it.
struct AbortedStep : std::exception {
  // Must be constructed while the failure is being handled.
  explicit AbortedStep(SandboxState left_in) : state(left_in) {}

  std::exception_ptr cause = std::current_exception();
  SandboxState state;
};

// Runs `part`, whose failure leaves the sandbox in `state`. Calls must not be nested.
template <class T>
Task<T> on_failure_leave(SandboxState state, Task<T> part) {
  try {
    co_return co_await std::move(part);
  } catch (...) {
    throw AbortedStep{state};
  }
}

}  // namespace space::control
