#include "telemetry/traces.hpp"

#include "base/defer.hpp"
#include "base/log.hpp"
#include "http/client.hpp"

namespace space::telemetry {
namespace {

constexpr size_t kMaxQueuedSpans = 4096;
constexpr Duration kBatchDelay = 500ms;
constexpr Duration kSendTimeout = 3s;

const Counter kDroppedSpans{"space_dropped_spans_total", "Spans that did not reach the collector"};

struct Traceparent {
  std::string_view trace_id;
  std::string_view span_id;
  bool is_sampled = true;

  // Parses "00-<32 hex>-<16 hex>-<2 hex>". Versions after 00 may append more fields.
  static std::optional<Traceparent> parse(std::string_view text) {
    constexpr size_t kLength = 55;
    if (text.size() > kLength && (text.starts_with("00") || text[kLength] != '-')) return {};
    const auto parts = split(text.substr(0, kLength), '-');
    const auto is_hex = [&](size_t index, size_t digits) {
      return parts[index].size() == digits && is_lower_hex(parts[index]);
    };
    const auto is_zero = [](std::string_view id) {
      return id.find_first_not_of('0') == std::string_view::npos;
    };
    if (parts.size() != 4 || !is_hex(0, 2) || !is_hex(1, 32) || !is_hex(2, 16) || !is_hex(3, 2) ||
        parts[0] == "ff" || is_zero(parts[1]) || is_zero(parts[2]))
      return {};
    return Traceparent{parts[1], parts[2],
                       std::string_view{"13579bdf"}.find(parts[3][1]) != std::string_view::npos};
  }
};

json::array otlp_attributes(const json::object& attributes) {
  json::array list;
  for (const auto& [key, value] : attributes) {
    json::object typed;
    if (value.is_string()) typed["stringValue"] = value;
    if (value.is_number()) typed["intValue"] = to_text(value);
    if (!typed.empty()) list.push_back(json::object{{"key", key}, {"value", std::move(typed)}});
  }
  return list;
}

json::object otlp_span(const Span& span, const Traceparent& own) {
  constexpr int kInternal = 1;
  constexpr int kServer = 2;
  constexpr int kError = 2;
  const auto nanoseconds = [](Time time) { return cat(time.time_since_epoch() / 1ns); };
  json::object view{{"traceId", own.trace_id},
                    {"spanId", own.span_id},
                    {"name", span.name},
                    {"kind", span.is_request ? kServer : kInternal},
                    {"startTimeUnixNano", nanoseconds(span.start)},
                    {"endTimeUnixNano", nanoseconds(now())},
                    {"attributes", otlp_attributes(span.attributes)}};
  if (const auto parent = Traceparent::parse(span.parent)) view["parentSpanId"] = parent->span_id;
  if (span.failure) view["status"] = {{"code", kError}, {"message", *span.failure}};
  return view;
}

// Queues finished spans and sends them to the collector in batches.
class Exporter {
 public:
  Exporter(std::string endpoint, std::string_view role)
      : endpoint_(std::move(endpoint)),
        resource_(otlp_attributes({{"service.name", "space"}, {"space.role", role}})) {}

  void push(json::object span) {
    if (queue_.size() >= kMaxQueuedSpans) return kDroppedSpans.add({});
    queue_.push_back(std::move(span));
    arrived_.notify_all();
  }

  Task<> run() {
    for (;;) {
      co_await arrived_.until([this] { return !queue_.empty(); });
      co_await sleep_for(kBatchDelay);
      co_await flush();
    }
  }

  Task<> flush() {
    const auto count = std::ssize(queue_);
    if (count == 0) co_return;
    try {
      co_await with_deadline(kSendTimeout, "the collector", send(std::exchange(queue_, {})));
      is_failing_ = false;
    } catch (const Error& error) {
      kDroppedSpans.add({}, count);
      if (!std::exchange(is_failing_, true))
        log::warn("cannot send traces to --otlp-endpoint: ", error.what());
    }
  }

 private:
  Task<> send(json::array spans) {
    json::object resource_spans;
    resource_spans["resource"].emplace_object()["attributes"] = resource_;
    resource_spans["scopeSpans"].emplace_array().push_back(
        json::object{{"spans", std::move(spans)}});
    json::object batch;
    batch["resourceSpans"].emplace_array().push_back(std::move(resource_spans));
    http::Request request{
        "POST", "/v1/traces", {{"content-type", "application/json"}}, to_text(batch)};
    const auto client = co_await http::Client::connect_to(endpoint_);
    const http::Response response = co_await client->begin(std::move(request));
    if (response.status != 200) throw Error(Code::unavailable, "it answered ", response.status);
  }

  std::string endpoint_;
  json::array resource_;
  json::array queue_;
  Notifier arrived_;
  bool is_failing_ = false;
};

Exporter*& exporter() {
  static Exporter* running = nullptr;  // NOLINT(*-avoid-non-const-global-variables)
  return running;
}

}  // namespace

std::string begin_span(std::string_view parent) {
  if (exporter() == nullptr) return {};
  const std::string fresh = to_hex(random_bytes(24));
  const std::string_view span_id = std::string_view{fresh}.substr(32);
  const Traceparent parent_span =
      Traceparent::parse(parent).value_or(Traceparent{std::string_view{fresh}.substr(0, 32)});
  return cat("00-", parent_span.trace_id, '-', span_id, parent_span.is_sampled ? "-01" : "-00");
}

std::optional<std::string> trace_id_of(std::string_view traceparent) {
  const auto parsed = Traceparent::parse(traceparent);
  return parsed ? std::optional{std::string{parsed->trace_id}} : std::nullopt;
}

void end_span(const Span& span) {
  const auto own = Traceparent::parse(span.traceparent);
  if (own && own->is_sampled && exporter() != nullptr) exporter()->push(otlp_span(span, *own));
}

Task<> export_spans(std::string endpoint, std::string role) {
  Exporter own{std::move(endpoint), role};
  exporter() = &own;
  const Defer turn_off{[] { exporter() = nullptr; }};
  co_await finally(own.run(), own.flush());
}

void Phases::end(const char* phase) {
  const Time start = std::exchange(start_, now());
  histogram_.observe({{"phase", phase}}, start_ - start);
  if (!parent_.empty()) end_span({begin_span(parent_), parent_, phase, start});
}

}  // namespace space::telemetry
