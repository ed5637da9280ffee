#pragma once

#include "control/reconcile/step_context.hpp"

namespace space::control {

// Freezes a sandbox's machine during one step, and thaws it again if the step fails.
class Freezer {
 public:
  explicit Freezer(StepContext& step) : step_(step) {}

  // Does nothing if the sandbox was already paused when the step began.
  Task<> freeze();
  // Undoes `freeze`, if that may have frozen the machine. Only the first call tries.
  Task<> thaw();

  // Runs `part`, and then `undo` if it failed. The failure leaves the sandbox in the state that it
  // came from, or paused if a thaw has failed. See step_failure.hpp.
  Task<> run_or_undo(Task<> part, Task<> undo);

 private:
  enum class State : uint8_t { as_found, frozen, thaw_failed };

  StepContext& step_;
  State state_ = State::as_found;
};

}  // namespace space::control
