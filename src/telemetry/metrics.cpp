#include "telemetry/metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <set>

#include "base/defer.hpp"

namespace space::telemetry {
namespace {

constexpr Duration kSampleTimeout = 2s;
// How long samples are cached. A scrape may need no credential, so without a cache it could be used
// to overload the database.
constexpr Duration kSampleLifetime = 1s;

prometheus::Registry& registry() {
  static prometheus::Registry instance;
  return instance;
}

struct Sampler {
  bool is_due = false;
  std::chrono::steady_clock::time_point fresh_until;
  Notifier changed;
};

std::set<std::shared_ptr<Sampler>>& samplers() {
  static std::set<std::shared_ptr<Sampler>> all;
  return all;
}

Task<> refresh_samples() {
  const auto all = samplers();
  for (const auto& sampler : all) {
    sampler->is_due |= std::chrono::steady_clock::now() >= sampler->fresh_until;
    sampler->changed.notify_all();
  }
  for (const auto& sampler : all) co_await sampler->changed.until([&] { return !sampler->is_due; });
}

const Counter kFailedSamples{
    "space_failed_samples_total",
    "Times that some gauges could not be read, and kept their last values"};

}  // namespace

Counter::Counter(const char* name, const char* help)
    : family_(prometheus::BuildCounter().Name(name).Help(help).Register(registry())) {}

void Counter::add(const Labels& labels, int64_t amount) const {
  family_.Add(labels).Increment(static_cast<double>(amount));
}

Gauge::Gauge(const char* name, const char* help)
    : family_(prometheus::BuildGauge().Name(name).Help(help).Register(registry())) {}

void Gauge::set(const Labels& labels, int64_t value) const {
  family_.Add(labels).Set(static_cast<double>(value));
}

Histogram::Histogram(const char* name, const char* help)
    : family_(prometheus::BuildHistogram().Name(name).Help(help).Register(registry())) {}

void Histogram::observe(const Labels& labels, Duration duration) const {
  static const prometheus::Histogram::BucketBoundaries kSeconds{
      0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300};
  family_.Add(labels, kSeconds).Observe(std::chrono::duration<double>{duration}.count());
}

Task<> sample_for_scrapes(std::function<Task<>()> sample) {
  const auto sampler = std::make_shared<Sampler>();
  samplers().insert(sampler);
  const Defer leave{[&] { samplers().erase(sampler); }};
  for (;;) {
    co_await sampler->changed.until([&] { return sampler->is_due; });
    try {
      co_await sample();
    } catch (...) {
      Error::from_unless_cancelled();
      kFailedSamples.add({});
    }
    sampler->is_due = false;
    sampler->fresh_until = std::chrono::steady_clock::now() + kSampleLifetime;
    sampler->changed.notify_all();
  }
}

Task<std::string> scrape() {
  co_await finishes_within(kSampleTimeout, refresh_samples());
  co_return co_await offload(
      [] { return prometheus::TextSerializer{}.Serialize(registry().Collect()); });
}

}  // namespace space::telemetry
