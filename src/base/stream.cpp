#include "base/stream.hpp"

#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <array>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace space {

namespace asio = boost::asio;

// Registers the descriptor with the event loop, without owning it. A Poller is created on the first
// wait, because many streams never have to wait.
struct Stream::Poller : asio::posix::stream_descriptor {
  using asio::posix::stream_descriptor::stream_descriptor;
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  ~Poller() { release(); }
};

Stream::Stream(Fd fd) : fd_(std::move(fd)) {
  int on = 1;
  check(::ioctl(fd_.get(), FIONBIO, &on), "make a descriptor non-blocking");
}

Stream::Stream(Stream&&) noexcept = default;
Stream::~Stream() = default;

Stream& Stream::operator=(Stream&& other) noexcept {
  // Replace the poller first, while the descriptor that it watches is still open.
  poller_ = std::move(other.poller_);
  layer_ = std::move(other.layer_);
  fd_ = std::move(other.fd_);
  read_timeout_ = other.read_timeout_;
  write_timeout_ = other.write_timeout_;
  unread_ = std::move(other.unread_);
  return *this;
}

// This has its own timer, because `with_deadline` ends by cancelling a task, and that exception
// would cost more than the rest of a short exchange.
Task<> Stream::wait(Readiness wanted, std::optional<Duration> limit) {
  const Executor executor = co_await asio::this_coro::executor;
  if (!fd_) throw Cancelled{"the stream was closed"};
  if (!poller_) poller_ = std::make_shared<Poller>(executor, fd_.get());
  const std::weak_ptr<Poller> poller = poller_;
  std::optional<asio::steady_timer> timer;
  if (limit) {
    timer.emplace(executor, *limit).async_wait([poller](boost::system::error_code error) {
      if (const auto alive = poller.lock(); alive && !error) alive->cancel();
    });
  }
  const bool writes = wanted == Readiness::writable;
  for (;;) {
    boost::system::error_code error;
    co_await poller_->async_wait(writes ? Poller::wait_write : Poller::wait_read,
                                 asio::redirect_error(asio::use_awaitable, error));
    if (!error) co_return;
    const asio::cancellation_state state = co_await asio::this_coro::cancellation_state;
    if (error != asio::error::operation_aborted || poller.expired() ||
        state.cancelled() != asio::cancellation_type::none)
      throw boost::system::system_error{error};
    // Otherwise a timer has ended the wait, but it may have been that of the other direction.
    if (timer && timer->expiry() <= std::chrono::steady_clock::now())
      throw Error(Code::deadline, writes ? "waiting for the reader" : "waiting for data",
                  " took longer than ", format_duration(limit.value()));
  }
}

void Stream::offer(std::string_view bytes) noexcept {
  try {
    layer_ ? (void)layer_->write(bytes) : (void)::write(fd_.get(), bytes.data(), bytes.size());
  } catch (...) {
    return;  // The peer has gone.
  }
}

bool Stream::has_input() const {
  int waiting = 0;
  return !unread_.empty() || (::ioctl(fd_.get(), FIONREAD, &waiting) == 0 && waiting > 0);
}

Task<> Stream::until_readable() { return wait(Readiness::readable, read_timeout_); }
Task<> Stream::until_writable() { return wait(Readiness::writable, write_timeout_); }

// Yields every few calls, or a stream that is always ready would starve the loop's other tasks.
Task<> Stream::yield_periodically() {
  constexpr unsigned kCallsPerYield = 8;
  if (++calls_ % kCallsPerYield == 0) co_await yield();
}

Stream::Layer::Progress Stream::read_now(std::span<char> buffer) {
  if (const size_t count = unread_.copy(buffer.data(), buffer.size())) {
    unread_.erase(0, count);
    return {count};
  }
  if (layer_) return layer_->read(buffer);
  const ssize_t got = ::read(fd_.get(), buffer.data(), buffer.size());
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return {};
  // A pseudo-terminal reports EIO when its other side has been closed.
  if (got < 0 && errno == EIO) return {0};
  return {check(got, "read")};
}

std::optional<size_t> Stream::try_read(std::span<char> buffer) { return read_now(buffer).count; }

Task<size_t> Stream::read_some(std::span<char> buffer) {
  co_await yield_periodically();
  for (;;) {
    const Layer::Progress progress = read_now(buffer);
    if (progress.count) co_return *progress.count;
    co_await until_ready_for(progress);
  }
}

Task<> Stream::write_through_layer(std::string_view bytes) {
  while (!bytes.empty()) {
    const Layer::Progress progress = layer_->write(bytes);
    bytes.remove_prefix(progress.count.value_or(0));
    if (!progress.count) co_await until_ready_for(progress);
  }
}

Task<> Stream::write(std::string_view first, std::string_view second, std::string_view third) {
  co_await yield_periodically();
  if (layer_ && second.empty() && third.empty()) co_return co_await write_through_layer(first);
  if (layer_) co_return co_await write_through_layer(cat(first, second, third));
  std::array<iovec, 3> parts{};
  size_t left = 0;
  for (iovec* part = parts.data(); const std::string_view text : {first, second, third}) {
    *part++ = {const_cast<char*>(text.begin()), text.size()};
    left += text.size();
  }
  while (left > 0) {
    const ssize_t result = ::writev(fd_.get(), parts.data(), parts.size());
    if (result < 0 && (errno == EAGAIN || errno == EINTR)) {
      co_await until_writable();
      continue;
    }
    size_t sent = check(result, "write");
    left -= sent;
    for (iovec& part : parts) {
      const size_t count = std::min(sent, part.iov_len);
      part = {static_cast<char*>(part.iov_base) + count, part.iov_len - count};
      sent -= count;
    }
  }
}

void Stream::close() {
  poller_.reset();
  layer_.reset();
  fd_ = Fd{};
}

void Stream::shutdown_write() {
  if (layer_) layer_->shutdown_write();
  ::shutdown(fd_.get(), SHUT_WR);
}

Task<> Stream::until_peer_closes() {
  for (;;) {
    char next = 0;
    // Read through the layer, because to MSG_PEEK a TLS close_notify would look like data.
    if (layer_) {
      const std::optional<size_t> count = try_read({&next, 1});
      if (count == 0) co_return;
      if (count) unread({&next, 1});
      Task<> waiting = count ? sleep_forever() : wait(Readiness::readable);
      co_await std::move(waiting);
      continue;
    }
    const ssize_t got = ::recv(fd_.get(), &next, 1, MSG_PEEK);
    if (got > 0) co_await sleep_forever();
    if (got == 0 || errno != EAGAIN) co_return;
    co_await wait(Readiness::readable);
  }
}

namespace {

Task<> copy_until_end(Stream& from, Stream& to, int& directions_open) {
  ReadBuffer buffer;
  while (co_await buffer.fill(from)) {
    co_await to.write(buffer.data());
    buffer.consume(buffer.data().size());
  }
  to.shutdown_write();
  if (--directions_open > 0) co_await sleep_forever();
}

}  // namespace

Task<> discard_input(Stream& stream) {
  stream.shutdown_write();
  ReadBuffer buffer;
  while (co_await buffer.fill(stream)) buffer.consume(buffer.data().size());
}

Task<> relay(Stream& a, Stream& b) {
  int directions_open = 2;
  co_await race(copy_until_end(a, b, directions_open), copy_until_end(b, a, directions_open));
}

void ReadBuffer::give_back(Stream& stream) {
  stream.unread(data());
  consume(data().size());
}

Task<bool> ReadBuffer::fill(Stream& stream, size_t wanted) {
  constexpr size_t kMinReadBytes = 4096;
  constexpr size_t kMaxReadBytes = size_t{512} * 1024;
  // A read that filled the buffer indicates a fast stream, so the buffer is doubled.
  const size_t grown = end_ == bytes_.size() ? std::min(2 * end_, kMaxReadBytes) : 0;
  const size_t held = end_ - begin_;
  if (begin_ > 0) std::char_traits<char>::move(bytes_.data(), bytes_.data() + begin_, held);
  begin_ = 0;
  end_ = held;
  bytes_.resize(std::max({bytes_.size(), wanted, grown, held + kMinReadBytes}));
  // Stop reading shortly after the end of a large message. Whatever is read of the next message
  // must later be moved to the front of the buffer.
  const size_t room = (wanted >= kMaxReadBytes / 2 ? std::min(wanted + kMinReadBytes, bytes_.size())
                                                   : bytes_.size()) -
                      held;
  const size_t got = co_await stream.read_some(std::span{bytes_}.subspan(end_, room));
  end_ += got;
  co_return got > 0;
}

}  // namespace space
