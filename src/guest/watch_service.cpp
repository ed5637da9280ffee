#include "guest/watch_service.hpp"

#include <utility>
#include <vector>

#include "guest/heartbeats.hpp"

namespace space::guest {

using protocol::Channel;

namespace {

Task<> send_events(Channel& channel, Watcher& watcher) {
  for (;;) {
    if (!co_await finishes_within(protocol::kHeartbeatInterval, watcher.until_ready()))
      channel.queue(protocol::Heartbeat{});
    for (const protocol::FileEvent& event : watcher.read_events()) channel.queue(event);
    co_await channel.flush();
  }
}

}  // namespace

struct WatchService::ActiveWatch {
  ActiveWatch(const User& user, bool recursive)
      : watcher(user, recursive ? Watcher::Depth::recursive : Watcher::Depth::one_folder) {}

  void drain_events() {
    watcher.drain([this](protocol::FileEvent event) {
      if (events.size() == protocol::kMaxListed) events.back() = {protocol::Change::lost};
      if (events.size() < protocol::kMaxListed) events.push_back(std::move(event));
    });
  }

  Watcher watcher;
  std::string root;
  std::vector<protocol::FileEvent> events;
  bool is_closed = false;
  Notifier closed;
};

// Reads a named watch's events as they happen, instead of when the host polls. A new folder is
// watched only once its creation event is read, and changes in it before then would be missed.
Task<> WatchService::buffer_events(std::shared_ptr<ActiveWatch> watch) {
  while (!watch->is_closed) {
    co_await race(watch->watcher.until_ready(),
                  watch->closed.until([&] { return watch->is_closed; }));
    watch->drain_events();
  }
}

Task<> WatchService::serve(Channel& channel, protocol::Watch request) {
  constexpr size_t kMaxNamedWatches = 100;
  const auto located = profile_.locate(request.place);
  if (!request.name.empty() && named_watches_.size() >= kMaxNamedWatches)
    throw Error(Code::rate_limited, "the sandbox has ", kMaxNamedWatches,
                " watchers, which is the limit")
        .with_errno(EAGAIN);
  const auto watch = std::make_shared<ActiveWatch>(located.first, request.recursive);
  co_await with_heartbeats(
      channel, run_blocking([&] { watch->root = watch->watcher.add_root(located.second); }));
  if (!request.name.empty()) {
    named_watches_[request.name] = watch;
    tasks_.spawn("watching", buffer_events(watch));
    co_return co_await channel.finish(protocol::Ok{});
  }
  co_await channel.send(protocol::Ok{});
  co_await race(send_events(channel, watch->watcher), channel.stream().until_peer_closes());
}

Task<> WatchService::serve(Channel& channel, protocol::PollWatch request) {
  if (!named_watches_.contains(request.name))
    throw Error(Code::not_found, "there is no watcher ", quote(request.name)).with_errno(ESRCH);
  const std::shared_ptr<ActiveWatch> watch = named_watches_.at(request.name);
  watch->drain_events();
  channel.queue(protocol::FileEntry{watch->root});
  for (const protocol::FileEvent& event : std::exchange(watch->events, {})) channel.queue(event);
  if (request.is_last) {
    named_watches_.erase(request.name);
    watch->is_closed = true;
    watch->closed.notify_all();
  }
  return channel.finish(protocol::Ok{});
}

}  // namespace space::guest
