// HTTP/2, for clients and servers, on nghttp2. Header lists include the pseudo-headers, such as
// ":path", which must come first.
#pragma once

#include <functional>
#include <map>

#include "http/message.hpp"

struct nghttp2_session;  // NOLINT(readability-identifier-naming): the library's name.

namespace space::http {

class Http2Connection;

// One request and its response. One task may read while another writes. Destroying a stream that
// has not ended resets it. Its waits throw Code::unavailable if the peer resets it, or the
// connection ends.
class Http2Stream {
 public:
  Http2Stream(Http2Connection& connection, int32_t id);
  Http2Stream(const Http2Stream&) = delete;
  Http2Stream& operator=(const Http2Stream&) = delete;
  ~Http2Stream();

  // Waits for the peer's headers, and skips those of an interim response.
  Task<> until_head();
  const Headers& head() const { return head_.value(); }
  // Returns the next piece of the body, valid until the next call, or an empty view at the end.
  Task<std::string_view> read_some();
  bool has_buffered() const { return !received_.empty(); }
  bool at_end() const { return has_peer_ended_ && received_.empty(); }
  const Headers& trailers() const { return trailers_; }

  void respond(const Headers& headers, bool has_body);
  // These return once the peer's flow control has let the bytes through.
  Task<> write(std::string_view bytes);
  Task<> finish(std::string_view last_bytes = {}, Headers trailers = {});
  // Waits until our side of the stream has ended. Throws if the stream closes before that.
  Task<> until_ended();

 private:
  friend class Http2Connection;

  // Raises the stream's extra window towards `wanted`, as far as the connection's limits allow.
  void widen_window(int64_t wanted);
  Task<> until(std::function<bool()> holds);
  Task<> send(std::string_view bytes, std::function<bool()> is_sent);

  Http2Connection* connection_;  // Null once that has ended.
  int32_t id_;
  std::optional<std::string> closed_;  // Why nothing more can be sent or received.
  Notifier changed_;

  Headers arriving_;
  size_t arriving_bytes_ = 0;
  std::optional<Headers> head_;
  Headers trailers_;
  std::string received_;
  std::string being_read_;
  bool has_peer_ended_ = false;
  int64_t read_bytes_ = 0;
  int32_t extra_window_ = 0;

  std::string_view unsent_;
  std::optional<Headers> own_trailers_;  // Set once the body is complete.
  bool has_ended_ = false;
};

class Http2Connection {
 public:
  using Accept = std::function<void(std::unique_ptr<Http2Stream>)>;

  // With `accept` this is a server, and hands over each request's stream when its head has arrived.
  explicit Http2Connection(Stream& stream, Accept accept = {});
  Http2Connection(const Http2Connection&) = delete;
  Http2Connection& operator=(const Http2Connection&) = delete;
  ~Http2Connection();

  // Moves bytes until the connection ends or has long been idle. Throws Code::invalid_argument if
  // the peer breaks the protocol, or floods it with frames that carry no work.
  Task<> run();

  // Once this is false, it stays so.
  bool takes_requests() const;
  // Waits until the peer's limits are known, or the connection has ended.
  Task<> until_settled();
  // Returns whether a new request would have to wait for another to end.
  bool is_full() const;
  std::unique_ptr<Http2Stream> request(const Headers& headers, bool has_body);

 private:
  friend class Http2Stream;
  struct Callbacks;

  Task<> receive();
  Task<> send();
  void end(const std::string& why);
  void flush();
  Http2Stream* find(int32_t id) const;

  Stream& stream_;
  Accept accept_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  std::map<int32_t, Http2Stream*> streams_;
  std::unique_ptr<Http2Stream> arriving_;  // A request whose head is incomplete.
  int64_t extra_windows_ = 0;              // Of all the streams together.
  // How many more frames without work the peer may send. Work and time add to it.
  int64_t patience_;
  std::optional<std::string> violation_;
  bool has_settings_ = false;
  Notifier settled_;
  bool has_output_ = true;
  bool has_ended_ = false;
  Notifier output_ready_;
};

}  // namespace space::http
