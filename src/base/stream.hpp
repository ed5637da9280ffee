#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/async.hpp"
#include "base/fd.hpp"

namespace space {

// A socket, pipe, terminal or other pollable descriptor on the event loop. One task may read while
// another writes. Each operation tries the system call first, and waits only if that would block.
class Stream {
 public:
  // A protocol layer, such as TLS, between a stream and its descriptor. Its methods never block.
  class Layer {
   public:
    struct Progress {
      std::optional<size_t> count;  // The bytes transferred, or nullopt if it would block.
      bool wants_write = false;     // If it would block: wait until writable, not readable.
    };

    virtual ~Layer() = default;
    virtual Progress read(std::span<char> buffer) = 0;
    virtual Progress write(std::string_view bytes) = 0;
    virtual void shutdown_write() = 0;
    // Returns the name in the peer's verified certificate, or "" if there is none.
    virtual std::string peer_name() const = 0;
    // Returns the protocol that the two sides have agreed on with ALPN, or "".
    virtual std::string protocol() const = 0;
  };

  explicit Stream(Fd fd);  // Makes the descriptor non-blocking.
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  // Set the read or write timeout. A single wait that lasts this long throws Code::deadline.
  void set_read_timeout(std::optional<Duration> limit) { read_timeout_ = limit; }
  void set_write_timeout(std::optional<Duration> limit) { write_timeout_ = limit; }

  void set_layer(std::unique_ptr<Layer> layer) { layer_ = std::move(layer); }
  // Waits until the descriptor is readable or writable, whichever the layer has asked for.
  Task<> until_ready_for(Layer::Progress progress) {
    return progress.wants_write ? until_writable() : until_readable();
  }

  // Returns the number of bytes read, or 0 at the end of the stream.
  Task<size_t> read_some(std::span<char> buffer);
  // Like `read_some`, but returns nullopt instead of waiting.
  std::optional<size_t> try_read(std::span<char> buffer);
  // Pushes `bytes` back, so that the next read returns them. For a parser that has read too far.
  void unread(std::string_view bytes) { unread_.insert(0, bytes); }
  // Writes all three parts in order, with one system call if possible.
  Task<> write(std::string_view first, std::string_view second = {}, std::string_view third = {});
  // A best-effort write, for a final message. Writes only what fits without waiting, and ignores
  // errors.
  void offer(std::string_view bytes) noexcept;
  void shutdown_write();
  // Closes the descriptor and cancels any waits in progress.
  void close();

  bool has_input() const;
  Task<> until_readable();
  Task<> until_writable();
  // Returns when the peer closes the socket. If the peer sends data first, this waits forever.
  Task<> until_peer_closes();

  bool has_layer() const { return layer_ != nullptr; }
  std::string peer_name() const { return layer_ ? layer_->peer_name() : ""; }
  std::string protocol() const { return layer_ ? layer_->protocol() : ""; }
  int fd() const { return fd_.get(); }

 private:
  struct Poller;
  enum class Readiness : uint8_t { readable, writable };

  Task<> wait(Readiness wanted, std::optional<Duration> limit = std::nullopt);
  Task<> yield_periodically();
  Layer::Progress read_now(std::span<char> buffer);
  Task<> write_through_layer(std::string_view bytes);

  Fd fd_;
  std::shared_ptr<Poller> poller_;
  std::unique_ptr<Layer> layer_;
  std::optional<Duration> read_timeout_;
  std::optional<Duration> write_timeout_;
  std::string unread_;
  unsigned calls_ = 0;
};

// Shuts down our sending side, and discards input until the peer closes its side. Closing a socket
// with unread input sends a TCP reset, and the peer might then lose our last bytes.
Task<> discard_input(Stream& stream);
// Copies data in both directions until both streams have ended. A half-close is forwarded.
Task<> relay(Stream& a, Stream& b);

// Buffers the bytes that have been read from a stream but not yet consumed.
class ReadBuffer {
 public:
  std::string_view data() const { return std::string_view{bytes_}.substr(begin_, end_ - begin_); }
  // Views of consumed bytes stay valid until the next fill.
  void consume(size_t count) { begin_ += count; }
  // Pushes the unconsumed bytes back into `stream`.
  void give_back(Stream& stream);
  // Reads once, after making room for `wanted` bytes in total. Returns false at the end of the
  // stream.
  Task<bool> fill(Stream& stream, size_t wanted = 0);

 private:
  std::string bytes_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace space
