#pragma once

#include "api/native/frames.hpp"
#include "api/services.hpp"

namespace space::api::native {

// What an attached session has to tell, whichever way it travels.
class EventStream {
 public:
  virtual ~EventStream() = default;

  // For a process, a terminal or a watch. Starts the process if need be.
  static Task<std::unique_ptr<EventStream>> open(const Services& services, const Session& session,
                                                 std::optional<int64_t> last_event_id);

  // Sends every frame from `attached` to `closed`, ending early if the session is revoked.
  Task<> send_all(FrameWriter& frames, const Services& services, const Session& session);

 protected:
  // Returns when there is no more to tell.
  virtual Task<> run(FrameWriter& frames) = 0;
  // Heartbeats come more often than a client needs them.
  void on_heartbeat(FrameWriter& frames);

 private:
  int heartbeats_ = 0;
};

}  // namespace space::api::native
