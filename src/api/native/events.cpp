// The route that lists or streams an organisation's events.
#include "api/errors.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"
#include "http/sse.hpp"

namespace space::api::native {
namespace {

using EventQuery = control::Events::Query;

EventQuery parse_event_filter(const http::Exchange& exchange) {
  EventQuery query;
  for (const std::string_view type : split(exchange.query("types").value_or(""), ','))
    query.types.emplace_back(trim(type));
  check_event_types("types", query.types, event_types());
  if (const auto id = exchange.query("sandbox_id")) query.sandbox = SandboxId::parse(*id);
  return query;
}

std::optional<int64_t> parse_after(const http::Exchange& exchange) {
  const auto text = exchange.query("after");
  if (!text) return std::nullopt;
  const auto after = parse_number<int64_t>(*text);
  if (after < 0) throw invalid_field("after", "must be an event's sequence number, or 0");
  return after;
}

void append_notice(std::string& out, const char* type, json::object fields, int64_t position) {
  fields.insert({{"type", type}, {"sequence", position}});
  http::append_event(out, type, fields, position);
}

Task<> follow_events(ApiCall& call, EventQuery query) {
  control::Events& events = call.services.events;
  // This gives a client a position to resume from, even if no event comes.
  std::string text;
  append_notice(text, "stream.opened", {}, query.after);
  for (Time last_write = now();;) {
    const uint64_t seen = events.version();
    const auto batch = co_await events.next_batch(call.caller.org(), query, call.caller.issuer);
    if (batch.missed > 0)
      append_notice(text, "stream.gap", {{"missed", batch.missed}}, query.after + batch.missed);
    for (const Event& event : batch.events)
      http::append_event(text, event.type, event.document(), event.sequence);
    query.after = batch.position;
    if (text.empty() && now() - last_write > http::kKeepAliveInterval)
      text = http::kKeepAliveComment;
    if (!text.empty()) {
      co_await call.http.write(text);
      text.clear();
      last_write = now();
    }
    if (!batch.has_more) co_await events.wait(seen);
  }
}

Task<> stream_org_events(ApiCall& call, EventQuery query, std::optional<int64_t> after) {
  const int64_t last = co_await call.services.events.last_sequence(call.caller.org());
  if (const auto resumed = last_event_id(call.http)) after = resumed;
  if (after > last) throw invalid_field("after", "is past the newest event, which is ", last);
  query.after = after.value_or(last);
  co_await http::begin_events(call.http, 200, http::Flush::with_body);
  std::string farewell;
  try {
    co_return co_await call.http.while_connected(follow_events(call, std::move(query)));
  } catch (const Error& error) {
    if (error.code() != Code::unauthorized) throw;
    http::append_event(farewell, "stream.error",
                       json::object{{"type", "stream.error"}, {"message", error.what()}});
  }
  co_await call.http.write(farewell);
}

Task<> list_org_events(ApiCall& call) {
  EventQuery query = parse_event_filter(call.http);
  const std::optional<int64_t> after = parse_after(call.http);
  if (http::wants_events(call.http)) co_return co_await stream_org_events(call, query, after);
  const Pager pager = call.pager("events");
  query.after = parse_number<int64_t>(pager.position()).value_or(after.value_or(0));
  const auto found =
      co_await call.services.events.list(call.caller.org(), query, pager.fetch_count());
  co_await call.http.respond(pager.respond(found, std::mem_fn(&Event::document),
                                           [](const Event& event) { return cat(event.sequence); }));
}

}  // namespace

void add_event_routes(Routes& routes) {
  routes.add("GET", "/events", list_org_events,
             {"listEvents", "List the organisation's events, oldest first, or stream them",
              "after-sequence types sandbox_id Last-Event-ID", 200, "Page<Event> Events<Event>"});
}

}  // namespace space::api::native
