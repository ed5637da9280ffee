#pragma once

#include <optional>
#include <vector>

#include "cli/bench/contender.hpp"

namespace space::cli {

// Every time that was measured for one contender at one kind of work. None is ever left out.
struct Series {
  std::string work;
  std::string contender;
  std::vector<Duration> times;
  std::optional<double> per_second;  // Of a burst.

  // By nearest rank, so with fewer than 100 times the 99th is the slowest.
  Duration percentile(size_t percent) const;
};

using Contenders = std::vector<Contender*>;

// In each the contenders take turns, so that noise falls on all alike.
Task<std::vector<Series>> time_commands(Contenders contenders, int64_t rounds);
Task<std::vector<Series>> time_creates(Contenders contenders, int64_t rounds);
Task<std::vector<Series>> time_bursts(Contenders contenders, int64_t count);

}  // namespace space::cli
