#include "api/native/process_events.hpp"

#include "api/errors.hpp"
#include "base/crypto.hpp"
#include "http/sse.hpp"

namespace space::api::native {
namespace {

json::object exit_fields(const protocol::Exited& exited) {
  using protocol::Cause;
  json::object fields{{"exit_code", exited.exit_code}, {"status", "exited"}, {"cause", "exit"}};
  if (exited.signal != 0) {
    fields = {{"exit_code", 128 + exited.signal},
              {"status", "signaled"},
              {"cause", "signal"},
              {"signal", exited.signal}};
  }
  if (exited.cause == Cause::out_of_memory) fields["cause"] = "out_of_memory";
  if (exited.cause == Cause::timeout)
    fields = {{"exit_code", 124}, {"status", "timed_out"}, {"cause", "timeout"}};
  return fields;
}

}  // namespace

Task<ProcessEvents> ProcessEvents::open(const Services& services, const Session& session,
                                        std::optional<int64_t> last_event_id) {
  const std::optional<EventId> wanted =
      last_event_id ? EventId::from_number(*last_event_id) : EventId{};
  EventId position = wanted.value_or(EventId{});
  ProcessEvents events{co_await services.processes.attach(session, position.offset), session.id};
  const protocol::Attached start = events.attachment_.start();
  events.add("attached", {{"session_id", session.id.str()},
                          {"route_generation", 1},
                          {"current_node_id", services.accounts.cluster().id}});
  events.add("process_started", {{"process_id", session.id.str()}, {"pid", start.pid}});

  if (!wanted || start.offset != position.offset) {
    events.truncated_ = start.offset > 0;
    if (start.offset < position.offset)
      position.epoch = std::min(position.epoch + 1, EventId::kLastEpoch);
    position.offset = start.offset;
    events.add("resync_required",
               {{"reason", wanted ? "cursor_out_of_window" : "cursor_replay_unavailable"}},
               position.number());
  }
  events.position_ = position;
  co_return events;
}

Task<> ProcessEvents::send(http::Exchange& exchange, std::string prelude) {
  pending_.insert(0, prelude);
  return exchange.while_connected(relay(exchange));
}

Task<> ProcessEvents::relay(http::Exchange& exchange) {
  for (;;) {
    co_await exchange.write(pending_);
    pending_.clear();
    if (closed_) co_return;
    try {
      std::visit([this](const auto& event) { add(event); }, co_await attachment_.next());
    } catch (const Error& error) {
      if (error.code() == Code::cancelled) throw;
      add("error", {{"code", "backend_stream_error"},
                    {"retryable", true},
                    {"message", "lost contact with the sandbox: " + public_message(error)}});
      add("closed", {{"reason", "error"}});
      closed_ = true;
    }
  }
}

void ProcessEvents::add(const char* type, json::object fields, std::optional<uint64_t> id) {
  fields["type"] = type;
  http::append_event(pending_, type, fields, id);
}

// Written by hand, since this is the hot path and none of it needs escaping.
void ProcessEvents::add(const protocol::Output& output) {
  if (output.data.empty()) return;
  const char* type = output.source == protocol::Source::out ? "stdout" : "stderr";
  position_.offset += output.data.size();
  http::append_event_head(pending_, type, position_.number());
  pending_ += cat(R"({"type":")", type, R"(","seq":)", ++seq_, R"(,"data_base64":")");
  append_base64(pending_, output.data);
  pending_ += "\"}\n\n";
}

void ProcessEvents::add(const protocol::Heartbeat& /*heartbeat*/) {
  if (++heartbeats_ % (http::kKeepAliveInterval / protocol::kHeartbeatInterval) == 0)
    pending_ += http::kKeepAliveComment;
}

void ProcessEvents::add(const protocol::Exited& exited) {
  json::object fields = exit_fields(exited);
  fields.insert({{"process_id", session_.str()}, {"output_truncated", truncated_}});
  add("process_exited", std::move(fields));
  add("closed", {{"reason", "backend_closed"}});
  closed_ = true;
}

}  // namespace space::api::native
