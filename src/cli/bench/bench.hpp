#pragma once

#include "cli/framework/console.hpp"
#include "server/options.hpp"

namespace space::cli {

struct BenchOptions {
  int64_t rounds = 30;
  int64_t burst = 20;
  int64_t files = 7000;
};

// Runs `space bench`: starts temporary servers, and compares their latency with that of the bare
// engines and of podman. Returns 1 if nothing could be measured.
Task<int> bench(Executor executor, server::NodeOptions node, BenchOptions options, Format format);

}  // namespace space::cli
