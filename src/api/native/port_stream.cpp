#include "api/native/port_stream.hpp"

namespace space::api::native {

Task<> PortStream::copy(FrameWriter& frames) {
  co_await frames.flush();
  for (ReadBuffer buffer; co_await buffer.fill(stream()); buffer.consume(buffer.data().size())) {
    co_await socket_.send(buffer.data(), http::WebSocket::Kind::binary);
  }
  connection_->throw_if_cut();  // Or it would look as if the service had ended the connection.
  if (!input_end_) co_return;
  frames.add("output_ended", {});
  co_await frames.flush();
  co_await std::move(*input_end_);
}

}  // namespace space::api::native
