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
    for (const protocol::FileEvent& event : watcher.take()) channel.queue(event);
    co_await channel.flush();
  }
}

}  // namespace

struct WatchService::Kept {
  Kept(const User& user, bool recursive) : watcher(user, recursive) {}

  void catch_up() {
    watcher.drain([this](protocol::FileEvent event) {
      if (events.size() == protocol::kMaxListed) events.back() = {protocol::Change::lost};
      if (events.size() < protocol::kMaxListed) events.push_back(std::move(event));
    });
  }

  Watcher watcher;
  std::string root;
  std::vector<protocol::FileEvent> events;
  bool is_over = false;
  Notifier ended;
};

// At once, and not when asked, so that a new folder is watched before much happens in it.
Task<> WatchService::gather(std::shared_ptr<Kept> kept) {
  while (!kept->is_over) {
    co_await race(kept->watcher.until_ready(), kept->ended.until([&] { return kept->is_over; }));
    kept->catch_up();
  }
}

Task<> WatchService::serve(Channel& channel, protocol::Watch request) {
  constexpr size_t kMaxKept = 100;
  const auto located = profile_.locate(request.place);
  if (!request.name.empty() && kept_.size() >= kMaxKept)
    throw Error(Code::rate_limited, "the sandbox has ", kMaxKept, " watchers, which is the limit")
        .with_errno(EAGAIN);
  const auto kept = std::make_shared<Kept>(located.first, request.recursive);
  co_await with_heartbeats(
      channel, run_blocking([&] { kept->root = kept->watcher.add_root(located.second); }));
  if (!request.name.empty()) tasks_.spawn("watching", gather(kept_[request.name] = kept));
  co_await channel.send(protocol::Ok{});
  if (request.name.empty())
    co_await race(send_events(channel, kept->watcher), channel.stream().until_peer_closes());
}

Task<> WatchService::serve(Channel& channel, protocol::PollWatch request) {
  if (!kept_.contains(request.name))
    throw Error(Code::not_found, "there is no watcher ", quote(request.name)).with_errno(ESRCH);
  const std::shared_ptr<Kept> kept = kept_.at(request.name);
  kept->catch_up();
  channel.queue(protocol::FileEntry{kept->root});
  for (const protocol::FileEvent& event : std::exchange(kept->events, {})) channel.queue(event);
  if (request.is_last) {
    kept_.erase(request.name);
    kept->is_over = true;
    kept->ended.notify_all();
  }
  return channel.send(protocol::Ok{});
}

}  // namespace space::guest
