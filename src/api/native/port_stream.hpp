#pragma once

#include "api/native/event_stream.hpp"
#include "http/websocket.hpp"

namespace space::api::native {

// A TCP connection to a port of the guest, as binary messages.
class PortStream final : public EventStream {
 public:
  // `admission` throws when the port is closed. With `input_end`, the guest may end its side first.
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
