#include "store/broadcast.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <utility>

namespace space::store {

namespace {

constexpr size_t kMaxBacklogBytes = 4 * kMiB;
constexpr size_t kMaxUnreadLines = 100'000;
constexpr size_t kMaxPayloadBytes = 7900;  // A NOTIFY payload must be under 8,000 bytes.
constexpr auto kPollInterval = 250ms;

}  // namespace

Broadcast::Broadcast(const std::string& url, Pipe wakeup)
    : database_(url),
      send_event_(check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd")),
      wakeup_reader_(std::move(wakeup.read)),
      wakeup_writer_(std::move(wakeup.write)),
      thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void Broadcast::send(std::string_view line) {
  const std::scoped_lock lock{mutex_};
  if (outgoing_.empty()) ::eventfd_write(send_event_.get(), 1);
  if (outgoing_.size() < kMaxBacklogBytes) outgoing_ += cat(line, '\n');
}

Task<std::vector<std::string>> Broadcast::receive() {
  std::array<char, 1> signal{};
  co_await wakeup_reader_.read_some(signal);
  const std::scoped_lock lock{mutex_};
  co_return std::exchange(incoming_, {});
}

void Broadcast::deliver(const std::vector<std::string>& payloads) {
  const std::scoped_lock lock{mutex_};
  if (payloads.empty() || incoming_.size() > kMaxUnreadLines) return;
  const bool is_first = incoming_.empty();
  for (const std::string& payload : payloads) {
    const auto lines = split(payload, '\n');
    incoming_.insert(incoming_.end(), lines.begin(), lines.end());
    if (lines.empty()) incoming_.emplace_back();
  }
  if (is_first) write_all(wakeup_writer_.get(), "!");
}

void Broadcast::serve(const std::stop_token& stop) {
  bool is_connected = true;
  while (!stop.stop_requested()) {
    try {
      if (!is_connected) database_.reconnect();
      // Notifications may be lost anyway, so they need not wait for an fsync.
      database_.run_script("SET synchronous_commit = off; LISTEN space");
      // Tell the receiver that lines may have been missed before LISTEN took effect.
      deliver({""});
      relay(stop);
    } catch (const Error&) {
      is_connected = false;
      // Retry without logging, because the users of Store report a database outage.
      std::this_thread::sleep_for(kPollInterval);
    }
  }
}

void Broadcast::relay(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::array<pollfd, 2> waits{{{database_.socket(), POLLIN}, {send_event_.get(), POLLIN}}};
    ::poll(waits.data(), waits.size(), kPollInterval.count());
    std::string text;
    {
      const std::scoped_lock lock{mutex_};
      eventfd_t ignored = 0;
      ::eventfd_read(send_event_.get(), &ignored);
      text.swap(outgoing_);
    }
    for (std::string_view rest = text; !rest.empty();) {
      const size_t size = rest.rfind('\n', kMaxPayloadBytes) + 1;
      database_.run("SELECT pg_notify('space', ?1)", Row{cat(rest.substr(0, size))});
      rest.remove_prefix(size);
    }
    deliver(database_.take_notifications());
  }
}

}  // namespace space::store
