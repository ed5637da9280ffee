#pragma once

#include "api/native/event_stream.hpp"
#include "http/websocket.hpp"

namespace space::api::native {

// Relays the bytes from a TCP connection to a guest's port as binary WebSocket messages.
class PortStream final : public EventStream {
 public:
  // `admission` is a task that throws when the port is closed, which ends the stream. Passing
  // `input_end` enables half-close: after the guest has finished sending, the stream stays open
  // until that task completes.
  PortStream(dataplane::GuestConnection connection, http::WebSocket& socket, Task<> admission,
             std::optional<Task<>> input_end)
      : connection_(std::move(connection)),
        socket_(socket),
        admission_(std::move(admission)),
        input_end_(std::move(input_end)) {}

  Stream& stream() { return connection_->channel().raw(); }

 private:
  Task<> run(FrameWriter& frames) override { return race(copy(frames), std::move(admission_)); }
  Task<> copy(FrameWriter& frames);

  dataplane::GuestConnection connection_;
  http::WebSocket& socket_;
  Task<> admission_;
  std::optional<Task<>> input_end_;
};

}  // namespace space::api::native
