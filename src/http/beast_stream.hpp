#pragma once

#include <array>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/compose.hpp>
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/core/role.hpp>

#include "base/stream.hpp"

namespace space::http {

// Adapts a Stream, with or without TLS, to the asynchronous socket interface that Beast expects.
class BeastStream {
 public:
  using executor_type = Executor;

  BeastStream(Executor executor, Stream& stream)
      : executor_(std::move(executor)), stream_(stream) {}

  Executor get_executor() const { return executor_; }
  Stream& stream() const { return stream_; }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    std::span<char> room;
    for (const auto buffer : boost::beast::buffers_range_ref(buffers)) {
      if (room.empty()) room = {static_cast<char*>(buffer.data()), buffer.size()};
    }
    start<size_t>(read(room), std::forward<Handler>(handler));
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    WriteBuffers pieces;
    size_t count = 0;
    for (const auto buffer : boost::beast::buffers_range_ref(buffers)) {
      if (count < pieces.size())
        pieces.at(count++) = {static_cast<const char*>(buffer.data()), buffer.size()};
    }
    start<size_t>(write(pieces), std::forward<Handler>(handler));
  }

  // Beast finds the next two functions by argument-dependent lookup.
  template <class Handler>
  friend void async_teardown(boost::beast::role_type /*role*/, BeastStream& self,
                             Handler&& handler) {
    self.start<>(discard_input(self.stream_), std::forward<Handler>(handler));
  }
  friend void beast_close_socket(BeastStream& self) { self.shutdown(); }

  void shutdown() const { ::shutdown(stream_.fd(), SHUT_RDWR); }

 private:
  using WriteBuffers = std::array<std::string_view, 3>;

  // An Asio composed operation that runs a task and reports its outcome as an error code.
  template <class Result>
  struct Step {
    Executor executor;
    Task<Result> work;

    template <class Self>
    void operator()(Self& self) {
      const Executor on = executor;  // Moving `self` moves this step too.
      Task<Result> task = std::move(work);
      boost::asio::co_spawn(on, std::move(task), std::move(self));
    }

    template <class Self, class... Count>
    void operator()(Self& self, const std::exception_ptr& thrown, Count... count) {
      boost::system::error_code error;
      if (thrown) {
        error = Error::from(thrown).code() == Code::cancelled
                    ? boost::asio::error::operation_aborted
                    : boost::asio::error::connection_reset;
      }
      self.complete(error, count...);
    }
  };

  template <class... Count, class Result, class Handler>
  void start(Task<Result> work, Handler handler) {
    boost::asio::async_compose<Handler, void(boost::system::error_code, Count...)>(
        Step<Result>{executor_, std::move(work)}, handler, executor_);
  }

  Task<size_t> read(std::span<char> room) {
    if (room.empty()) co_return 0;
    const size_t count = co_await stream_.read_some(room);
    if (count == 0) throw Error(Code::unavailable, "the connection has ended");
    co_return count;
  }

  Task<size_t> write(WriteBuffers pieces) {
    co_await stream_.write(pieces[0], pieces[1], pieces[2]);
    co_return pieces[0].size() + pieces[1].size() + pieces[2].size();
  }

  Executor executor_;
  Stream& stream_;
};

}  // namespace space::http
