// Spans, sent to an OpenTelemetry collector. A span is known by its W3C `traceparent`, which is
// handed on as text, through the database too. All of this is for the event loop's thread.
#pragma once

#include "base/json.hpp"
#include "telemetry/metrics.hpp"

namespace space::telemetry {

// A new span under `parent`, or in a new trace if that is no traceparent. Empty if tracing is off.
std::string begin_span(std::string_view parent);
std::optional<std::string> trace_id_of(std::string_view traceparent);

struct Span {
  std::string traceparent;
  std::string parent;
  std::string name;
  Time start;
  json::object attributes;  // Strings and integers.
  std::optional<std::string> failure;
  bool is_request = false;
};

// Ends it now, and sends it soon, unless its trace is not sampled.
void end_span(const Span& span);

// Turns tracing on, and sends OTLP over HTTP until cancelled. Spans are dropped and counted, and
// nothing is held up, while the collector is away.
Task<> export_spans(std::string endpoint, std::string role);

// Times the consecutive phases of some work, as a metric and, under a parent, as spans.
class Phases {
 public:
  explicit Phases(const Histogram& histogram, std::string parent = {}, Time start = now())
      : histogram_(histogram), parent_(std::move(parent)), start_(start) {}

  // The next begins here.
  void end(const char* phase);

 private:
  const Histogram& histogram_;
  std::string parent_;
  Time start_;
};

}  // namespace space::telemetry
