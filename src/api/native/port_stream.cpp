#include "api/native/port_stream.hpp"

namespace space::api::native {

Task<> PortStream::copy(FrameWriter& frames) {
  co_await frames.flush();
  ReadBuffer buffer;
  while (co_await buffer.fill(stream())) {
    co_await socket_.send(buffer.data(), http::WebSocket::Kind::binary);
    buffer.consume(buffer.data().size());
  }
  // If a freeze or a stop of the sandbox cut the connection, report that. Otherwise it would look
  // as if the service had closed the connection.
  connection_->throw_if_cut();
  if (!input_end_) co_return;
  frames.add("output_ended", {});
  co_await frames.flush();
  co_await std::move(*input_end_);
}

}  // namespace space::api::native
