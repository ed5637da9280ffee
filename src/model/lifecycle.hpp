// What to do next with a sandbox, as a pure function of what is wanted and what is there. Every
// step can be repeated, so after a crash the same function simply runs again.
#pragma once

#include <span>

#include "model/operation.hpp"

namespace space {

constexpr int64_t kMostAttempts = 16;
constexpr Duration kRetryInterval = 5s;
constexpr Duration kStartDeadline = 30min;

enum class Step : uint8_t {
  rest,
  boot,  // For the first open operation, as are the next five.
  destroy,
  confirm,  // It is so already.
  cancel,   // A delete has overtaken it.
  expire,
  give_up,
  mourn,  // The machine has gone by itself.
};

// `open` holds the sandbox's unfinished operations, oldest first.
Step next_step(SandboxState state, std::span<const Operation> open, bool machine_runs, Time now);

}  // namespace space
