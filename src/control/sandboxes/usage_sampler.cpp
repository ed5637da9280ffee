#include "control/sandboxes/usage_sampler.hpp"

#include <algorithm>
#include <utility>

namespace space::control {

namespace {

constexpr Duration kSampleInterval = 5s;
constexpr Duration kSampleRetention = 1h;

}  // namespace

Task<> UsageSampler::measure(SandboxId id) {
  try {
    const auto sandbox =
        co_await store_.read([&](store::Records& records) { return records.sandboxes.find(id); });
    if (!sandbox || ResourceUsage::of(*sandbox).vcpu == 0) co_return;
    const node::Stats stats = co_await fleet_.ask(sandbox->node_id, node::Measure{id});
    Sample sample{
        .time = now(), .size = stats.size.value_or(Size{}), .disk_bytes = stats.disk_bytes};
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
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The sandbox has no machine at the moment, or its node or the database is unreachable. The
    // sample is skipped.
  }
}

Task<std::vector<UsageSampler::Sample>> UsageSampler::samples(SandboxId id) {
  if (histories_[id].samples.empty()) co_await measure(id);
  const std::deque<Sample>& samples = histories_[id].samples;
  co_return std::vector<Sample>{samples.begin(), samples.end()};
}

Task<> UsageSampler::run() {
  for (;;) {
    std::vector<SandboxId> followed;
    for (auto& [id, history] : histories_) {
      std::erase_if(history.samples,
                    [](const Sample& sample) { return now() - sample.time > kSampleRetention; });
      followed.push_back(id);
    }
    for (const SandboxId& id : followed) {
      co_await measure(id);
      if (histories_[id].samples.empty()) histories_.erase(id);
    }
    co_await sleep_for(kSampleInterval);
  }
}

}  // namespace space::control
