#pragma once

#include <optional>
#include <vector>

#include "cli/bench/contender.hpp"

namespace space::cli {

// The measured times of one contender at one kind of work. No outlier is dropped.
struct Series {
  std::string work;
  std::string contender;
  std::vector<Duration> times;
  // Creates per second. It is set only for bursts.
  std::optional<double> per_second;

  // Uses the nearest-rank method, so with fewer than 100 samples the 99th percentile is the
  // maximum.
  Duration percentile(size_t percent) const;
};

using Contenders = std::vector<Contender*>;

// Each function returns one Series for each contender. The contenders take turns, so that noise on
// the host affects them all alike.
Task<std::vector<Series>> time_real_work(Contenders contenders, int64_t files);
Task<std::vector<Series>> time_creates(Contenders contenders, int64_t rounds);
Task<std::vector<Series>> time_bursts(Contenders contenders, int64_t count);
// Returns one more Series in front: the same command, spawned inside the last contender's guest.
Task<std::vector<Series>> time_commands(Contenders contenders, int64_t rounds);

}  // namespace space::cli
