#include "control/reconcile/freezer.hpp"

#include "base/fault.hpp"
#include "control/reconcile/step_failure.hpp"

namespace space::control {

Task<> Freezer::freeze() {
  if (step_.plan.from == SandboxState::paused) co_return;
  // Set before the call, because a call that fails may still have frozen the machine.
  state_ = State::frozen;
  try {
    co_await step_.ask(node::Freeze{step_.id(), step_.sandbox.engine, step_.is_retry()});
  } catch (const Error& error) {
    // A node that holds the machine for lack of disk or memory refuses before it freezes anything.
    // So there is nothing to undo, unless an earlier attempt froze the machine.
    if (error.code() == Code::no_capacity && !step_.is_retry()) state_ = State::as_found;
    throw;
  }
  fault_point("machine.frozen");
}

Task<> Freezer::thaw() {
  if (state_ != State::frozen) co_return;
  state_ = State::thaw_failed;  // Stays so if the call throws.
  co_await step_.thaw();
  state_ = State::as_found;
}

Task<> Freezer::run_or_undo(Task<> part, Task<> undo) {
  try {
    co_await on_failure(std::move(part), std::move(undo));
  } catch (...) {
    throw AbortedStep{state_ == State::thaw_failed ? SandboxState::paused : step_.plan.from};
  }
}

}  // namespace space::control
