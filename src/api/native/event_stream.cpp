#include "api/native/event_stream.hpp"

#include "api/errors.hpp"
#include "api/native/event_id.hpp"
#include "api/native/routes.hpp"
#include "http/sse.hpp"

namespace space::api::native {
namespace {

class ProcessStream final : public EventStream {
 public:
  // `wanted` is the position to resume from, or nullopt if the client sent an invalid event id.
  ProcessStream(dataplane::ProcessAttachment attachment, SessionId id,
                std::optional<EventId> wanted)
      : attachment_(std::move(attachment)),
        id_(std::move(id)),
        wanted_(wanted),
        position_(wanted.value_or(EventId{})) {}

 private:
  Task<> run(FrameWriter& frames) override {
    const protocol::Attached start = attachment_.start();
    frames.add("process_started", {{"process_id", id_.str()}, {"pid", start.pid}});
    bool truncated = false;
    if (!wanted_ || start.offset != position_.offset) {
      truncated = start.offset > 0;
      if (start.offset < position_.offset)
        position_.epoch = std::min(position_.epoch + 1, EventId::kLastEpoch);
      position_.offset = start.offset;
      frames.add("resync_required",
                 {{"reason", wanted_ ? "cursor_out_of_window" : "cursor_replay_unavailable"}},
                 position_.number());
    }
    for (;;) {
      co_await frames.flush();
      const dataplane::ProcessAttachment::Event event = co_await attachment_.next();
      if (const auto* output = std::get_if<protocol::Output>(&event)) {
        add_output(frames, *output);
      } else if (const auto* exited = std::get_if<protocol::Exited>(&event)) {
        json::object fields = exit_view(*exited, "status");
        // When a sandbox stops, any output that it had not sent yet is lost.
        fields.insert(
            {{"process_id", id_.str()},
             {"output_truncated", truncated || exited->cause == protocol::Cause::sandbox_stopped}});
        frames.add("process_exited", std::move(fields));
        co_return;
      } else {
        on_heartbeat(frames);
      }
    }
  }

  // Builds the JSON by concatenation, because this is the hot path and no field needs escaping.
  void add_output(FrameWriter& frames, const protocol::Output& output) {
    const char* type = output.source == protocol::Source::out ? "stdout" : "stderr";
    position_.offset += output.data.size();
    frames.add_data(type, cat(R"({"type":")", type, R"(","seq":)", ++seq_, ','), output.data,
                    position_.number());
  }

  dataplane::ProcessAttachment attachment_;
  SessionId id_;
  std::optional<EventId> wanted_;
  EventId position_;
  uint64_t seq_ = 0;  // Counts the output events of this connection.
};

// Streams file changes. The watch exists only while its connection does, so missed events cannot be
// replayed, and a client that resumes is told to resynchronise.
class WatchStream final : public EventStream {
 public:
  WatchStream(dataplane::FileWatcher watch, std::optional<int64_t> last_id)
      : watch_(std::move(watch)), resumed_(last_id.has_value()), id_(last_id.value_or(0)) {}

 private:
  Task<> run(FrameWriter& frames) override {
    if (resumed_) frames.add("resync_required", {{"reason", "cursor_replay_unavailable"}}, ++id_);
    for (uint64_t seq = 0;;) {
      co_await frames.flush();
      const std::optional<protocol::FileEvent> event = co_await watch_.next();
      if (!event) {
        on_heartbeat(frames);
      } else if (event->change == protocol::Change::lost) {
        frames.add("resync_required", {{"reason", "file_watch_restarted"}}, ++id_);
      } else {
        frames.add("file_event",
                   {{"seq", ++seq}, {"path", event->path}, {"kind", change_name(event->change)}},
                   ++id_);
      }
    }
  }

  dataplane::FileWatcher watch_;
  bool resumed_;
  uint64_t id_;
};

Task<> wait_for_revocation(const Services& services, const Session& session, FrameWriter& frames,
                           const char*& reason) {
  co_await services.sessions.until_revoked(session);
  // Let the frame that is being written finish, but only briefly: a client that has stopped reading
  // must not keep a revoked session open.
  co_await finishes_within(5s, frames.pause());
  reason = "revoked";
}

}  // namespace

Task<std::unique_ptr<EventStream>> EventStream::open(const Services& services,
                                                     const Session& session,
                                                     std::optional<int64_t> last_event_id,
                                                     store::Sync created) {
  if (session.kind == SessionKind::file_watch) {
    protocol::Watch request{{"", session.spec.path.value()}, session.spec.recursive};
    dataplane::FileWatcher watch =
        co_await services.files.watch(dataplane::SandboxRef::of(session), std::move(request));
    services.processes.record_attachment(session);
    co_return std::make_unique<WatchStream>(std::move(watch), last_event_id);
  }
  const std::optional<EventId> wanted =
      last_event_id ? EventId::from_number(*last_event_id) : EventId{};
  dataplane::ProcessAttachment attachment =
      co_await services.processes.attach(session, wanted.value_or(EventId{}).offset, created);
  co_return std::make_unique<ProcessStream>(std::move(attachment), session.id, wanted);
}

Task<> EventStream::send_all(FrameWriter& frames, const Services& services,
                             const Session& session) {
  frames.add("attached", {{"session_id", session.id.str()},
                          {"route_generation", 1},
                          {"current_node_id", services.accounts.cluster().id}});
  const char* reason = "backend_closed";
  try {
    co_await race(run(frames), wait_for_revocation(services, session, frames, reason));
  } catch (const Error& error) {
    // Code::conflict means that the sandbox is no longer running, for example because it was
    // suspended. The error's message and details tell the client how to wake it.
    json::object fields{
        {"code", error.code() == Code::conflict ? "route_state_invalid" : "backend_stream_error"},
        {"message", public_message(error)},
        {"retryable", data_plane_code(error.code()).retryable}};
    if (!error.details().empty()) fields["details"] = details_of(error);
    frames.add("error", std::move(fields));
    reason = "error";
  }
  frames.resume();
  frames.add("closed", {{"reason", reason}});
  co_await frames.finish();
}

void EventStream::on_heartbeat(FrameWriter& frames) {
  if (++heartbeats_ % (http::kKeepAliveInterval / protocol::kHeartbeatInterval) == 0)
    frames.add_keep_alive();
}

}  // namespace space::api::native
