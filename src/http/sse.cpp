#include "http/sse.hpp"

namespace space::http {

bool wants_events(const Exchange& exchange) {
  return exchange.request.headers.lists("accept", "text/event-stream");
}

Task<> begin_events(Exchange& exchange, int status, Flush flush) {
  return exchange.begin_stream({status,
                                {{"content-type", "text/event-stream"},
                                 {"cache-control", "no-cache"},
                                 {"x-accel-buffering", "no"}}},
                               flush);
}

void append_event_head(std::string& out, std::string_view name, std::optional<uint64_t> id) {
  if (id) out += cat("id: ", *id, '\n');
  out += cat("event: ", name, "\ndata: ");
}

void append_event(std::string& out, std::string_view name, const json::value& data,
                  std::optional<uint64_t> id) {
  append_event_head(out, name, id);
  out += to_text(data);
  out += "\n\n";
}

std::vector<Event> EventParser::feed(std::string_view piece) {
  constexpr size_t kMaxEventBytes = 4 * kMiB;
  std::vector<Event> events;
  pending_ += piece;
  size_t start = 0;
  for (size_t end = 0; (end = pending_.find('\n', start)) != std::string::npos; start = end + 1) {
    const std::string_view line = trim(std::string_view{pending_}.substr(start, end - start));
    if (line.starts_with("event:")) event_.name = trim(line.substr(6));
    if (line.starts_with("id:")) event_.id = trim(line.substr(3));
    if (line.starts_with("data:")) event_.data += trim(line.substr(5));
    if (line.empty() && !event_.data.empty()) events.push_back(std::exchange(event_, {}));
  }
  pending_.erase(0, start);
  if (pending_.size() + event_.data.size() > kMaxEventBytes) {
    throw Error(Code::too_large, "an event is larger than ", kMaxEventBytes, " bytes");
  }
  return events;
}

}  // namespace space::http
