#include "cli/bench/trials.hpp"

#include <algorithm>

#include "api/web/assets.hpp"

namespace space::cli {

namespace {

using Stopwatch = std::chrono::steady_clock;

// A pause that lets the kernel finish tearing down the previous sandbox, which goes on after the
// delete has returned.
constexpr Duration kSettleTime = 150ms;

Task<> add_time(Task<> work, std::vector<Duration>& times) {
  const auto start = Stopwatch::now();
  co_await std::move(work);
  times.push_back(std::chrono::floor<Duration>(Stopwatch::now() - start));
}

Task<> add_workload_times(Contender& contender, std::string name, int64_t size,
                          std::vector<Duration>& times) {
  const std::string text = co_await contender.run_workload(workload_command(std::move(name), size));
  for (const std::string_view line : split(text, '\n'))
    times.emplace_back(parse_number<int64_t>(line).value());
}

std::vector<Series> blank_series(const Contenders& contenders, const std::string& work) {
  std::vector<Series> series;
  for (const Contender* contender : contenders) series.push_back({work, contender->name()});
  return series;
}

Task<> create_at_once(Contender& contender, int64_t count, std::vector<Duration>& times) {
  if (count == 1) return add_time(contender.create_and_run(), times);
  return both(create_at_once(contender, count / 2, times),
              create_at_once(contender, count - count / 2, times));
}

// Times `count` concurrent creates. It then waits for the contender to prewarm again, so that this
// background work does not slow the next contender.
Task<> time_one_turn(Contender& contender, int64_t count, std::vector<Duration>& times) {
  co_await contender.prepare(count);
  co_await sleep_for(kSettleTime);
  co_await create_at_once(contender, count, times);
  co_await contender.remove_all();
  co_await contender.prepare(1);
}

}  // namespace

std::vector<std::string> workload_command(std::string name, int64_t size) {
  return {"sh",
          "-c",
          cat(R"(python3 -c "$0" "$@" >)", kWorkloadTimes),
          cat(api::asset("src/cli/bench/workloads.py").value()),
          std::move(name),
          cat(size)};
}

Duration Series::percentile(size_t percent) const {
  std::vector<Duration> sorted = times;
  std::ranges::sort(sorted);
  return sorted.at((sorted.size() * percent + 99) / 100 - 1);
}

Task<std::vector<Series>> time_commands(Contenders contenders, int64_t rounds) {
  std::vector<Series> series = blank_series(contenders, "command");
  for (Contender* contender : contenders) {
    co_await contender->create_and_run();
    co_await contender->prepare(1);
  }
  Series spawns{"command", "spawn in the guest"};
  for (int64_t round = 0; round < rounds; ++round) {
    // Starting the workload takes a while, so it makes several rounds' spawns at once.
    constexpr int64_t kSpawnsAtOnce = 10;
    if (round % kSpawnsAtOnce == 0)
      co_await add_workload_times(*contenders.back(), "spawn",
                                  std::min(kSpawnsAtOnce, rounds - round), spawns.times);
    for (size_t i = 0; i < contenders.size(); ++i) {
      co_await sleep_for(20ms);
      co_await add_time(contenders[i]->run(), series[i].times);
    }
  }
  series.insert(series.begin(), std::move(spawns));
  for (Contender* contender : contenders) co_await contender->remove_all();
  co_return series;
}

Task<std::vector<Series>> time_real_work(Contenders contenders, int64_t files) {
  constexpr int kRounds = 3;
  std::vector<Series> series = blank_series(contenders, "real work");
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < contenders.size(); ++i) {
      co_await contenders[i]->create_and_run();
      co_await add_workload_times(*contenders[i], "real_work", files, series[i].times);
      co_await contenders[i]->remove_all();
    }
  }
  co_return series;
}

Task<std::vector<Series>> time_creates(Contenders contenders, int64_t rounds) {
  std::vector<Series> series = blank_series(contenders, "create and command");
  for (int64_t round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < contenders.size(); ++i)
      co_await time_one_turn(*contenders[i], 1, series[i].times);
  }
  co_return series;
}

Task<std::vector<Series>> time_bursts(Contenders contenders, int64_t count) {
  std::vector<Series> series = blank_series(contenders, cat("burst of ", count));
  for (size_t i = 0; i < contenders.size(); ++i) {
    co_await time_one_turn(*contenders[i], count, series[i].times);
    series[i].per_second = static_cast<double>(count) /
                           std::chrono::duration<double>{series[i].percentile(100)}.count();
  }
  co_return series;
}

}  // namespace space::cli
