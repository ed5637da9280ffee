#pragma once

#include "cli/framework/console.hpp"
#include "server/options.hpp"

namespace space::cli {

struct BenchOptions {
  int64_t rounds = 30;
  int64_t burst = 20;
};

// `space bench`: starts servers of its own, and measures them beside what else can run a command.
Task<int> bench(Executor executor, server::NodeOptions node, BenchOptions options, Format format);

}  // namespace space::cli
