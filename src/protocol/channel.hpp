#pragma once

#include "base/stream.hpp"
#include "protocol/codec.hpp"
#include "protocol/file_messages.hpp"
#include "protocol/messages.hpp"

namespace space::protocol {

// A frame starts with the payload's length in four bytes, then the message's type in one byte.
constexpr size_t kFrameHeaderBytes = 5;
constexpr size_t kMaxPayloadBytes = 1 << 20;
// The largest request that a guest accepts from the host. It is large enough for the longest
// argument list and environment that Linux allows.
constexpr size_t kMaxRequestBytes = 8 << 20;

// One received message, not yet decoded. `payload` points into the channel's buffer, and is valid
// until the channel's next `receive`.
struct Frame {
  uint8_t type = 0;
  std::string_view payload;

  template <class Message>
  bool is() const {
    return type == Message::kType;
  }

  // Decodes the frame as a `Message`. If the frame has another type, throws `unexpected()`.
  template <class Message>
  Message as() const {
    if (!is<Message>()) throw unexpected();
    return decode_fields<Message>(payload);
  }

  // Returns the peer's error if the frame is a Failure, and a Code::unavailable error otherwise.
  Error unexpected() const;
};

template <class Message>
void append_frame(std::string& out, const Message& message) {
  const size_t start = out.size();
  out.append(kFrameHeaderBytes, static_cast<char>(Message::kType));
  encode_fields(out, message);
  const auto length = static_cast<uint32_t>(out.size() - start - kFrameHeaderBytes);
  std::memcpy(out.data() + start, &length, sizeof(length));
}

// Sends and receives framed messages over a stream between the host and a guest's agent. One task
// may send while another task receives.
class Channel {
 public:
  explicit Channel(Stream stream) : stream_(std::move(stream)) {}

  // Buffers a message. The next `send` or `flush` writes it to the stream.
  template <class Message>
  void queue(const Message& message) {
    append_frame(outgoing_, message);
  }

  // Sends a message. It is encoded before this returns, so any data that the message points to may
  // change before the returned task is awaited.
  template <class Message>
  Task<> send(const Message& message) {
    queue(message);
    return flush();
  }

  // For the agent: sends a call's last reply, and offers the connection for another call.
  template <class Message>
  Task<> finish(const Message& message) {
    queue(message);
    return send(Ready{});
  }
  // For the host: returns whether all of a call's replies have been taken, and the agent has
  // offered the connection for another call.
  bool is_reusable() const;
  // Frees the buffers that a large transfer has grown. Call it between calls.
  void shrink();

  // Sends `message` with `bytes` as its last field, which must be empty in `message`. This avoids
  // copying `bytes`, so they must stay valid until the task ends.
  template <class Message>
  Task<> send_with(const Message& message, std::string_view bytes) {
    const size_t start = outgoing_.size();
    queue(message);
    return flush_with(start, bytes);
  }
  Task<> send_data(std::string_view bytes) { return send_with(Data{}, bytes); }
  Task<> flush();
  size_t queued_bytes() const { return outgoing_.size(); }
  // Returns the next frame. Throws Code::unavailable if the peer has closed the stream or the frame
  // is larger than `max_payload_bytes`.
  Task<Frame> receive(size_t max_payload_bytes = kMaxPayloadBytes);

  template <class Message>
  Task<Message> expect() {
    const Frame frame = co_await receive();
    co_return frame.as<Message>();
  }

  Stream& stream() { return stream_; }
  // Returns the stream for use without framing. Bytes that the channel has read ahead are put back
  // into the stream first.
  Stream& raw();

 private:
  Task<> flush_with(size_t last_frame, std::string_view bytes);

  Stream stream_;
  ReadBuffer incoming_;
  std::string outgoing_;
};

// Runs `work`. If it throws, sends the error to the peer as a Failure, unless the peer has
// disconnected.
Task<> report_failure(Channel& channel, Task<> work);

}  // namespace space::protocol
