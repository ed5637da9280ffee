#pragma once

#include <memory>

#include "base/stream.hpp"
#include "http/message.hpp"

namespace space::http {

// Reads consecutive HTTP/1 messages from a stream. It wraps Beast's parser, so that other files do
// not have to compile Beast's templates.
class Reader {
 public:
  explicit Reader(Stream& stream);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  // These read a message's head, up to the body. `read_request` returns nullopt if the peer closed
  // the stream between requests.
  Task<std::optional<Request>> read_request();
  Task<Response> read_response(bool to_head_request = false);
  // Pushes the buffered bytes back into the stream. Call this when the connection switches from
  // HTTP to another protocol.
  void give_back() { buffer_.give_back(stream_); }

  // Returns the next piece of the body, valid until the next call, or an empty view at the end.
  Task<std::string_view> read_some();
  // Reads the whole body. Throws Code::too_large if it is larger than `limit` bytes.
  Task<std::string> read_body(size_t limit);

  // Waits until more bytes have arrived, or the stream has ended, and parses nothing.
  Task<bool> fill() { return buffer_.fill(stream_); }

  const Headers& trailers() const;  // They are known at the end of the body.
  bool at_end() const;
  // Returns whether bytes have been read from the stream but not yet parsed.
  bool has_buffered() const;
  bool keeps_alive() const;
  bool is_version_1_1() const;
  std::optional<uint64_t> declared_length() const;

 private:
  class Parser;
  template <bool kIsRequest>
  class ParserFor;

  Task<bool> advance();

  Stream& stream_;
  ReadBuffer buffer_;
  std::unique_ptr<Parser> parser_;
};

std::string_view reason_phrase(int status);

}  // namespace space::http
