#pragma once

#include "cli/commands/commands.hpp"

namespace space::cli {

struct BenchOptions {
  int64_t rounds = 30;
  int64_t burst = 20;
};

// `space bench`: starts servers of its own, and measures them beside what else can run a command.
Task<int> bench(Executor executor, NodeOptions node, BenchOptions options, Format format);

}  // namespace space::cli
