// What this process counts, for Prometheus. Each metric is a constant beside the code that it
// measures, and may be used from any thread.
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

// Each value comes from a small, fixed set: never an id, a name or a path that someone chose.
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

// Of durations, from a millisecond to minutes.
class Histogram {
 public:
  Histogram(const char* name, const char* help);
  void observe(const Labels& labels, Duration duration) const;

 private:
  prometheus::Family<prometheus::Histogram>& family_;
};

// Until cancelled, calls `sample` before each scrape, for what costs something to find out.
Task<> sample_for_scrapes(std::function<Task<>()> sample);
// Everything, in Prometheus's text format. It waits only briefly for samples, so that it answers
// when the database does not.
Task<std::string> scrape();

}  // namespace space::telemetry
