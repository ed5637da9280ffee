#include "control/meter.hpp"

#include <algorithm>
#include <utility>

#include "base/sparse.hpp"

namespace space::control {

namespace {

constexpr Duration kSampleInterval = 5s;
constexpr Duration kSamplesKept = 1h;

}  // namespace

Task<> Meter::measure(SandboxId id) {
  try {
    const worker::Stats stats = co_await worker_.stats(id);
    Sample sample{.time = now(),
                  .size = stats.size.value_or(Size{}),
                  .disk_bytes = bytes_on_disk(worker_.disk_of(id))};
    sample.memory_bytes = std::min(stats.usage.memory_bytes, sample.size.memory_mib * kMiB);
    History& history = histories_[id];
    const auto used =
        static_cast<double>(stats.usage.cpu_us - std::exchange(history.cpu_us, stats.usage.cpu_us));
    if (!history.samples.empty())
      sample.cpu_percent = std::clamp(
          100 * used /
              static_cast<double>(
                  (sample.time - history.samples.back().time).count() * sample.size.vcpu + 1),
          0.0, 100.0);
    history.samples.push_back(sample);
  } catch (const Error& error) {
    if (error.code() == Code::cancelled) throw;  // Otherwise it has no machine just now.
  }
}

Task<std::vector<Meter::Sample>> Meter::samples(SandboxId id) {
  if (histories_[id].samples.empty()) co_await measure(id);
  const std::deque<Sample>& samples = histories_[id].samples;
  co_return std::vector<Sample>{samples.begin(), samples.end()};
}

Task<> Meter::run() {
  for (;; co_await sleep_for(kSampleInterval)) {
    std::vector<SandboxId> running;
    for (auto& [id, history] : histories_) {
      std::erase_if(history.samples,
                    [](const Sample& sample) { return now() - sample.time > kSamplesKept; });
      if (worker_.is_running(id)) running.push_back(id);
    }
    std::erase_if(histories_, [this](const auto& entry) {
      return entry.second.samples.empty() && !worker_.is_running(entry.first);
    });
    for (const SandboxId& id : running) co_await measure(id);
  }
}

}  // namespace space::control
