#include "api/native/event_stream.hpp"

#include "api/errors.hpp"
#include "api/native/process_stream.hpp"
#include "api/native/routes.hpp"
#include "http/sse.hpp"

namespace space::api::native {
namespace {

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

Task<> end_when_revoked(Task<> revocation, FrameWriter& frames, const char*& reason) {
  co_await std::move(revocation);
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
  auto stream = std::make_unique<ProcessStream>(services, dataplane::SandboxRef::of(session),
                                                session.id.str());
  if (last_event_id) stream->resume_after(*last_event_id);
  co_await stream->attach(session, created);
  co_return stream;
}

Task<> EventStream::send_all(FrameWriter& frames, const Services& services,
                             const Session& session) {
  return send_all(frames, services, session.id.str(), services.sessions.until_revoked(session));
}

Task<> EventStream::send_all(FrameWriter& frames, const Services& services, std::string id,
                             Task<> revocation) {
  frames.add("attached", {{"session_id", id},
                          {"route_generation", 1},
                          {"current_node_id", services.accounts.cluster().id}});
  const char* reason = "backend_closed";
  try {
    co_await race(run(frames), end_when_revoked(std::move(revocation), frames, reason));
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
