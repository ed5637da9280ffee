// The state machine of a sandbox: what to do next, as a pure function of what is wanted and what is
// there. Every step can be repeated, so after a crash the same function simply runs again.
#pragma once

#include <span>

#include "model/operation.hpp"

namespace space {

constexpr int64_t kMaxAttempts = 16;
constexpr Duration kRetryInterval = 5s;
constexpr Duration kStartDeadline = 30min;

enum class Step : uint8_t {
  idle,
  handle_crash,  // The machine has gone by itself.

  // These end the first open operation without doing it.
  confirm,  // It is so already.
  refuse,
  cancel,  // A delete has overtaken it.
  expire,
  give_up,

  // These do it.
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

inline bool is_work(Step step) { return step >= Step::create; }

struct Transition {
  Step step = Step::idle;
  SandboxState from = SandboxState::running;
  SandboxState through = from;  // While the step runs.
  SandboxState to = from;
};

// What an operation of that kind does to a sandbox in that state.
Transition transition(OperationKind kind, SandboxState state);
// `open` holds the sandbox's unfinished operations, oldest first.
Transition next_step(SandboxState state, std::span<const Operation> open, bool machine_runs,
                     Time now);

// Only these states can last. Every other belongs to an operation, and ends with it.
bool is_stable(SandboxState state);
// It should be running soon, with no further request.
bool is_becoming_running(SandboxState state);
// A wake would make it run.
bool is_asleep(SandboxState state);
// It rests, and should have a machine.
bool has_machine(SandboxState state);

}  // namespace space
