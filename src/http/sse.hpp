// Writes and parses server-sent events (text/event-stream).
#pragma once

#include "http/server.hpp"

namespace space::http {

constexpr Duration kKeepAliveInterval = 15s;
constexpr std::string_view kKeepAliveComment = ": keep-alive\n\n";

bool wants_events(const Exchange& exchange);
Task<> begin_events(Exchange& exchange, int status = 200, Flush flush = Flush::now);
// Appends the start of an event, up to and including "data: ". The caller must append one line of
// data and a blank line.
void append_event_head(std::string& out, std::string_view name, std::optional<uint64_t> id);
void append_event(std::string& out, std::string_view name, const json::value& data,
                  std::optional<uint64_t> id = {});

struct Event {
  std::string name;
  std::string id;
  std::string data;
};

// Parses an event stream that arrives in arbitrary pieces.
class EventParser {
 public:
  std::vector<Event> feed(std::string_view piece);

 private:
  std::string pending_;
  Event event_;
};

}  // namespace space::http
