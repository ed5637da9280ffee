// The state machine of a sandbox. The next step is a pure function of the sandbox's state, its open
// operations, whether its machine runs, and the time. Every step is idempotent, so after a crash
// the same function simply runs again.
#pragma once

#include <span>

#include "model/operation.hpp"

namespace space {

// The most times that an operation is tried. Some failures end it at once (see step_failure.hpp).
constexpr int64_t kMaxAttempts = 16;
constexpr Duration kRetryInterval = 5s;
// An operation other than a delete expires if it has not started this long after it was queued.
constexpr Duration kStartDeadline = 30min;

// What the reconciler should do next with a sandbox.
enum class Step : uint8_t {
  idle,
  handle_crash,  // The sandbox should have a machine, but the machine has exited.

  // These steps end the first open operation without carrying it out.
  confirm,  // The sandbox is already in the requested state, so the operation succeeds.
  refuse,   // The operation is not allowed in the sandbox's state.
  cancel,   // The sandbox is being deleted, or has been.
  expire,   // The operation did not start within kStartDeadline.
  give_up,  // The operation has been tried kMaxAttempts times.

  // These steps carry out the first open operation.
  create,
  start,
  update,
  pause,
  resume,
  suspend,
  restore,
  stop,
  checkpoint,
  fork,
  rollback,
  destroy,
};

// Returns whether the step carries out an operation.
inline bool is_work(Step step) { return step >= Step::create; }

// A step, and the states that the sandbox has before, during and after it.
struct Transition {
  Step step = Step::idle;
  SandboxState from = SandboxState::running;
  SandboxState through = from;  // The state while the step runs.
  SandboxState to = from;
};

// Returns what an operation of that kind does to a sandbox in that state.
Transition transition(OperationKind kind, SandboxState state);
// Returns the next step for a sandbox. `open` holds its unfinished operations, oldest first.
Transition next_step(SandboxState state, std::span<const Operation> open, bool machine_runs,
                     Time now);

// Returns whether a sandbox can stay in this state. Every other state lasts only while an operation
// is in progress.
bool is_stable(SandboxState state);
// Returns whether the state usually leads to `running`, without a further request. A checkpoint or
// fork of a paused sandbox, and a rollback that does not restart it, are the exceptions.
bool is_becoming_running(SandboxState state);
// Returns whether the sandbox is paused or suspended, or becoming so. A wake would make it run.
bool is_asleep(SandboxState state);
// Returns whether this is a stable state in which the sandbox should have a machine.
bool has_machine(SandboxState state);

}  // namespace space
