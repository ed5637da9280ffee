#pragma once

#include "base/stream.hpp"
#include "protocol/codec.hpp"
#include "protocol/file_messages.hpp"
#include "protocol/messages.hpp"

namespace space::protocol {

constexpr size_t kFrameHeaderBytes = 5;  // The payload's length in four bytes, then the type.
constexpr size_t kMaxPayloadBytes = 1 << 20;
// What the host may send to a guest: room for as many arguments and variables as Linux takes.
constexpr size_t kMaxRequestBytes = 8 << 20;

// Points into its channel, and is valid until the next receive.
struct Frame {
  uint8_t type = 0;
  std::string_view payload;

  template <class Message>
  bool is() const {
    return type == Message::kType;
  }

  // Throws the peer's error if this is a Failure, and Code::unavailable if it is anything else.
  template <class Message>
  Message as() const {
    if (!is<Message>()) throw unexpected();
    return decode_fields<Message>(payload);
  }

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

// Frames over a stream. One task may send while another receives.
class Channel {
 public:
  explicit Channel(Stream stream) : stream_(std::move(stream)) {}

  // The message goes out with the next send.
  template <class Message>
  void queue(const Message& message) {
    append_frame(outgoing_, message);
  }

  // The message is copied at once, so what it points to may change before the task is awaited.
  template <class Message>
  Task<> send(const Message& message) {
    queue(message);
    return flush();
  }

  // Sends a message whose last field is empty with `bytes` in that field. They are not copied, and
  // must last until this ends.
  template <class Message>
  Task<> send_with(const Message& message, std::string_view bytes) {
    const size_t start = outgoing_.size();
    queue(message);
    return flush_with(start, bytes);
  }
  Task<> send_data(std::string_view bytes) { return send_with(Data{}, bytes); }
  Task<> flush();
  // Throws Code::unavailable if the peer has closed the stream or breaks the framing.
  Task<Frame> receive(size_t max_payload_bytes = kMaxPayloadBytes);

  template <class Message>
  Task<Message> expect() {
    const Frame frame = co_await receive();
    co_return frame.as<Message>();
  }

  Stream& stream() { return stream_; }
  // The stream, for when what follows is no longer frames.
  Stream& raw();

 private:
  Task<> flush_with(size_t last_frame, std::string_view bytes);

  Stream stream_;
  ReadBuffer incoming_;
  std::string outgoing_;
};

// Runs `work`, and if it throws, tells the peer with a Failure, as far as the peer still listens.
Task<> report_failure(Channel& channel, Task<> work);

}  // namespace space::protocol
