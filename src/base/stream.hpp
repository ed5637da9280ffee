#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/async.hpp"
#include "base/fd.hpp"

namespace space {

// A socket, pipe, terminal or other pollable descriptor on the event loop. One task may read while
// another writes. A call tries the kernel first and waits only if it must.
class Stream {
 public:
  // What stands between a stream and its descriptor, such as TLS. No call waits.
  class Layer {
   public:
    struct Progress {
      std::optional<size_t> count;  // Empty if it must wait.
      bool wants_write = false;     // And then whether that is to write, or else to read.
    };

    virtual ~Layer() = default;
    virtual Progress read(std::span<char> buffer) = 0;
    virtual Progress write(std::string_view bytes) = 0;
    virtual void shutdown_write() = 0;
    // Who the peer has proved to be, or nothing.
    virtual std::string peer_name() const = 0;
  };

  explicit Stream(Fd fd);  // Makes it non-blocking.
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  // From now on, a wait in that direction that lasts this long throws Code::deadline.
  void limit_reads(std::optional<Duration> limit) { read_timeout_ = limit; }
  void limit_writes(std::optional<Duration> limit) { write_timeout_ = limit; }

  void set_layer(std::unique_ptr<Layer> layer) { layer_ = std::move(layer); }
  // Waits for what a layer needs in order to go on.
  Task<> until_ready_for(Layer::Progress progress) {
    return progress.wants_write ? until_writable() : until_readable();
  }

  // 0 means the end of the stream.
  Task<size_t> read_some(std::span<char> buffer);
  // As read_some, but empty where that would wait.
  std::optional<size_t> try_read(std::span<char> buffer);
  // Makes `bytes` the next that are read. For a parser that has taken more than its share.
  void unread(std::string_view bytes) { unread_.insert(0, bytes); }
  // Writes all of each, in one system call if it can.
  Task<> write(std::string_view first, std::string_view second = {}, std::string_view third = {});
  // Last words: writes what fits without waiting, and never fails.
  void offer(std::string_view bytes) noexcept;
  void shutdown_write();
  // Cancels the waits in progress.
  void close();

  bool has_input() const;
  Task<> until_readable();
  Task<> until_writable();
  // Returns when the peer of a socket has closed it, unless it sends something first.
  Task<> until_peer_closes();

  bool has_layer() const { return layer_ != nullptr; }
  std::string peer_name() const { return layer_ ? layer_->peer_name() : ""; }
  int fd() const { return fd_.get(); }

 private:
  struct Poller;
  enum class Readiness : uint8_t { readable, writable };

  Task<> wait(Readiness wanted);
  Task<> yield_periodically();
  Layer::Progress read_now(std::span<char> buffer);
  Task<> write_through_layer(std::string_view bytes);

  Fd fd_;
  std::unique_ptr<Poller> poller_;
  std::unique_ptr<Layer> layer_;
  std::optional<Duration> read_timeout_;
  std::optional<Duration> write_timeout_;
  std::string unread_;
  unsigned calls_ = 0;
};

// Ends our side, and reads until the peer ends its own. Closing with input unread would reset the
// connection, and the peer might never see what we last sent.
Task<> discard_input(Stream& stream);
// Copies each stream to the other until both have ended, passing on a half-close.
Task<> relay(Stream& a, Stream& b);

// Bytes read from a stream but not yet used.
class ReadBuffer {
 public:
  std::string_view data() const { return std::string_view{bytes_}.substr(begin_, end_ - begin_); }
  // Views of consumed bytes stay valid until the next fill.
  void consume(size_t count) { begin_ += count; }
  void give_back(Stream& stream);
  // Reads once more, with room for `wanted` bytes in all. False at the end of the stream.
  Task<bool> fill(Stream& stream, size_t wanted = 0);

 private:
  std::string bytes_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace space
