#pragma once

#include "api/native/frames.hpp"
#include "api/services.hpp"

namespace space::api::native {

// Produces the frames that a client receives from a session, independently of the transport
// (server-sent events or a WebSocket). There is a subclass for processes, file watches and ports.
class EventStream {
 public:
  virtual ~EventStream() = default;

  // Opens the stream of a process, terminal or file-watch session. Starts the process if it has not
  // started yet. For `created`, see Processes::attach.
  static Task<std::unique_ptr<EventStream>> open(const Services& services, const Session& session,
                                                 std::optional<int64_t> last_event_id,
                                                 store::Sync created = store::Sync::now);

  // Sends every frame from `attached` to `closed`, ending early if the session is revoked.
  Task<> send_all(FrameWriter& frames, const Services& services, const Session& session);
  // The same for a stream that needs no session. It ends early when `revocation` does.
  Task<> send_all(FrameWriter& frames, const Services& services, std::string id, Task<> revocation);

 protected:
  // Sends the frames that are specific to the kind of session. Returns when the stream has ended.
  virtual Task<> run(FrameWriter& frames) = 0;
  // Called for each heartbeat from the guest. Only some become keep-alives, because the guest sends
  // heartbeats more often than a client needs them.
  void on_heartbeat(FrameWriter& frames);

 private:
  int heartbeats_ = 0;
};

}  // namespace space::api::native
