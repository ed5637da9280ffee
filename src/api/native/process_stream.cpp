#include "api/native/process_stream.hpp"

#include "api/native/routes.hpp"
#include "http/sse.hpp"
#include "model/lifecycle.hpp"

namespace space::api::native {
namespace {

Task<> send_keep_alives(FrameWriter& frames) {
  for (;;) {
    co_await sleep_for(http::kKeepAliveInterval);
    frames.add_keep_alive();
    // `finally` keeps a cancellation from cutting the write in half.
    co_await finally(yield(), frames.flush());
  }
}

}  // namespace

void ProcessStream::resume_after(int64_t last_event_id) {
  const std::optional<EventId> wanted = EventId::from_number(last_event_id);
  is_position_valid_ = wanted.has_value();
  position_ = wanted.value_or(EventId{});
}

Task<> ProcessStream::attach() {
  protocol::Attach request{.process_id = id_, .offset = position_.offset};
  attachment_.emplace(co_await services_.processes.attach(target_, std::move(request)));
}

Task<> ProcessStream::attach(const Session& session, store::Sync created) {
  attachment_.emplace(co_await services_.processes.attach(session, position_.offset, created));
}

Task<> ProcessStream::run(FrameWriter& frames) {
  for (;;) {
    try {
      if (!attachment_) {
        if (!co_await wait_for_wake(frames)) break;
        co_await attach();
      }
      co_return co_await relay(frames);
    } catch (const Error& error) {
      // Only the error for a sandbox that is not running names its state.
      if (!outlasts_sleep_ || !error.has_detail("state")) throw;
    }
    // Letting go of the guest also stops this stream from counting as a use of the sandbox.
    attachment_.reset();
  }
  co_await add_recorded_exit(frames);
}

// The sandbox has ended, but the command may have ended by itself before that.
Task<> ProcessStream::add_recorded_exit(FrameWriter& frames) {
  control::CommandDetails details;
  try {
    if (auto record = co_await services_.history.find(target_.org, target_.sandbox, id_))
      details = std::move(record->details);
  } catch (const Error& error) {
    if (error.code() != Code::not_found) throw;
  }
  is_truncated_ |= position_.offset < details.output_bytes;
  add_exit(frames,
           details.exit.value_or(protocol::Exited{.cause = protocol::Cause::sandbox_stopped}));
}

// Returns false if the sandbox has ended instead.
Task<bool> ProcessStream::wait_for_wake(FrameWriter& frames) {
  const std::optional<Sandbox> sandbox = co_await services_.sandboxes.find(target_.sandbox);
  if (sandbox && is_asleep(sandbox->state)) frames.add("sandbox_asleep", {});
  co_await frames.flush();
  std::optional<bool> runs;
  co_await race(store_result(services_.sandboxes.until_awake(target_.sandbox), runs),
                send_keep_alives(frames));
  co_return runs.value();
}

Task<> ProcessStream::relay(FrameWriter& frames) {
  dataplane::ProcessAttachment& attachment = attachment_.value();
  add_start(frames, attachment.start());
  while (!last_offset_ || position_.offset < *last_offset_) {
    co_await frames.flush();
    const dataplane::ProcessAttachment::Event event = co_await attachment.next();
    if (const auto* output = std::get_if<protocol::Output>(&event)) {
      add_output(frames, *output);
    } else if (const auto* exited = std::get_if<protocol::Exited>(&event)) {
      co_return add_exit(frames, *exited);
    } else {
      on_heartbeat(frames);
    }
  }
}

void ProcessStream::add_start(FrameWriter& frames, const protocol::Attached& start) {
  frames.add("process_started",
             {{"process_id", id_}, {"pid", start.pid}, {"offset", start.offset}});
  if (is_position_valid_ && start.offset == position_.offset) return;
  is_truncated_ |= start.offset > 0;
  if (start.offset < position_.offset)
    position_.epoch = std::min(position_.epoch + 1, EventId::kLastEpoch);
  position_.offset = start.offset;
  frames.add(
      "resync_required",
      {{"reason", is_position_valid_ ? "cursor_out_of_window" : "cursor_replay_unavailable"}},
      position_.number());
  is_position_valid_ = true;
}

// Builds the JSON by concatenation, because this is the hot path and no field needs escaping.
void ProcessStream::add_output(FrameWriter& frames, const protocol::Output& output) {
  const char* type = output.source == protocol::Source::out ? "stdout" : "stderr";
  position_.offset += output.data.size();
  frames.add_data(type, cat(R"({"type":")", type, R"(","seq":)", ++seq_, ','), output.data,
                  position_.number());
}

void ProcessStream::add_exit(FrameWriter& frames, const protocol::Exited& exited) const {
  json::object fields = exit_view(exited, "status");
  // When a sandbox stops, any output that it had not sent yet is lost.
  fields.insert(
      {{"process_id", id_},
       {"output_truncated", is_truncated_ || exited.cause == protocol::Cause::sandbox_stopped}});
  frames.add("process_exited", std::move(fields));
}

}  // namespace space::api::native
