#pragma once

#include <memory>

#include "base/stream.hpp"
#include "http/message.hpp"

namespace space::http {

// Reads one HTTP/1 message after another from a stream. This is all that we take from Beast, whose
// templates stay behind this header.
class Reader {
 public:
  explicit Reader(Stream& stream);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  // Each reads up to the body. Empty if the peer closed the stream between requests.
  Task<std::optional<Request>> read_request();
  Task<Response> read_response(bool to_head_request = false);
  // For when what follows the message is no longer HTTP.
  void give_back() { buffer_.give_back(stream_); }

  // The next piece of the body, valid until the next call. Empty at its end.
  Task<std::string_view> read_some();
  // Throws Code::too_large past `limit`.
  Task<std::string> read_body(size_t limit);

  bool at_end() const;
  // More has arrived than has been read.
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
