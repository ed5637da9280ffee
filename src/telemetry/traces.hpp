// Distributed tracing, exported to an OpenTelemetry collector. A span is identified by its W3C
// `traceparent` string, which can be passed around and stored in the database. Use these functions
// only on the event loop's thread.
#pragma once

#include "base/json.hpp"
#include "telemetry/metrics.hpp"

namespace space::telemetry {

// Returns the traceparent of a new child span of `parent`. Starts a new trace if `parent` is not a
// valid traceparent. Returns "" if tracing is off.
std::string begin_span(std::string_view parent);
std::optional<std::string> trace_id_of(std::string_view traceparent);

struct Span {
  std::string traceparent;
  std::string parent;
  std::string name;
  Time start;
  json::object attributes;  // Only strings and integers are exported.
  std::optional<std::string> failure;
  bool is_request = false;
};

// Ends the span now and queues it for export, unless its trace is not sampled.
void end_span(const Span& span);

// Turns tracing on, and exports spans with OTLP over HTTP until cancelled. While the collector is
// unreachable, spans are dropped and counted, so tracing never delays other work.
Task<> export_spans(std::string endpoint, std::string role);

// Times the consecutive phases of an operation. Each phase is recorded in `histogram`, and also as
// a span if `parent` is given.
class Phases {
 public:
  explicit Phases(const Histogram& histogram, std::string parent = {}, Time start = now())
      : histogram_(histogram), parent_(std::move(parent)), start_(start) {}

  // Records the phase that has just ended under the name `phase`, and starts the next one.
  void end(const char* phase);

 private:
  const Histogram& histogram_;
  std::string parent_;
  Time start_;
};

}  // namespace space::telemetry
