#pragma once

#include "api/native/event_id.hpp"
#include "api/native/event_stream.hpp"

namespace space::api::native {

// The frames of one process: its output from some position on, and its exit. Choose the position
// before attaching. By default it is the first byte.
class ProcessStream final : public EventStream {
 public:
  ProcessStream(const Services& services, dataplane::SandboxRef target, std::string process_id)
      : services_(services), target_(std::move(target)), id_(std::move(process_id)) {}

  void start_at(uint64_t offset) { position_.offset = offset; }
  void resume_after(int64_t last_event_id);
  // Ends the stream at this offset, if the process is still running.
  void stop_at(uint64_t offset) { last_offset_ = offset; }
  // Keeps the stream open while its sandbox is paused or suspended, and goes on after the wake.
  // Such a stream attaches by itself if it has to.
  void outlast_sleep() { outlasts_sleep_ = true; }

  Task<> attach();
  // Like `attach`, and starts the session's command if it is pending. See Processes::attach.
  Task<> attach(const Session& session, store::Sync created);

 private:
  Task<> run(FrameWriter& frames) override;
  Task<> relay(FrameWriter& frames);
  Task<bool> wait_for_wake(FrameWriter& frames);
  Task<> add_recorded_exit(FrameWriter& frames);
  void add_start(FrameWriter& frames, const protocol::Attached& start);
  void add_output(FrameWriter& frames, const protocol::Output& output);
  void add_exit(FrameWriter& frames, const protocol::Exited& exited) const;

  const Services& services_;
  dataplane::SandboxRef target_;
  std::string id_;
  std::optional<dataplane::ProcessAttachment> attachment_;
  EventId position_;
  std::optional<uint64_t> last_offset_;
  bool is_position_valid_ = true;  // False if the client sent an event id that is none of ours.
  bool outlasts_sleep_ = false;
  bool is_truncated_ = false;
  uint64_t seq_ = 0;  // Counts the output events of this connection.
};

}  // namespace space::api::native
