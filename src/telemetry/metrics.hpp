// Prometheus metrics. Define each metric as a constant beside the code that it measures. Metrics
// may be updated from any thread.
#pragma once

#include <map>

#include "base/async.hpp"

namespace prometheus {
template <class Kind>
class Family;
class Counter;
class Gauge;
class Histogram;
}  // namespace prometheus

namespace space::telemetry {

// Label values must come from a small, fixed set, because each combination is a new time series.
// Never use an id, or a name or path that a user chose.
using Labels = std::map<std::string, std::string>;

class Counter {
 public:
  Counter(const char* name, const char* help);
  void add(const Labels& labels, int64_t amount = 1) const;

 private:
  prometheus::Family<prometheus::Counter>& family_;
};

class Gauge {
 public:
  Gauge(const char* name, const char* help);
  void set(const Labels& labels, int64_t value) const;

 private:
  prometheus::Family<prometheus::Gauge>& family_;
};

// A histogram of durations, with buckets from a millisecond to five minutes.
class Histogram {
 public:
  Histogram(const char* name, const char* help);
  void observe(const Labels& labels, Duration duration) const;

 private:
  prometheus::Family<prometheus::Histogram>& family_;
};

// Until cancelled, calls `sample` before each scrape, unless the last sample is less than a second
// old. Use this for gauges that are expensive to compute.
Task<> sample_for_scrapes(std::function<Task<>()> sample);
// Returns all metrics in Prometheus's text format. It waits only briefly for the samplers, so a
// scrape succeeds even when the database does not respond.
Task<std::string> scrape();

}  // namespace space::telemetry
