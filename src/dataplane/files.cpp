#include "dataplane/files.hpp"

namespace space::dataplane {

using protocol::Frame;
using protocol::Ok;

namespace {

Task<> send_all(guest_client::GuestCall& guest, const Source& source, uint64_t& count) {
  for (std::string_view piece; !(piece = co_await source()).empty(); count += piece.size()) {
    if (guest.channel().stream().has_input())
      co_return;  // It has given up, and its answer says why.
    for (size_t at = 0; at < piece.size(); at += protocol::kDataBytes) {
      co_await guest.send_data(piece.substr(at, protocol::kDataBytes));
    }
  }
  co_await guest.send(Ok{});
}

}  // namespace

Task<protocol::FileEntry> Files::stat(Target target, protocol::Stat request) {
  const Call call = co_await guests_.call(std::move(target));
  co_await call->send(request);
  co_return co_await naming_paths(call->expect<protocol::FileEntry>());
}

Task<std::vector<protocol::FileEntry>> Files::list(Target target, protocol::List request) {
  const Call call = co_await guests_.call(std::move(target));
  co_await call->send(request);
  std::vector<protocol::FileEntry> entries;
  co_await naming_paths(call->collect<Ok>(entries, protocol::kMaxListed));
  co_return entries;
}

Task<> Files::read(Target target, protocol::ReadFile request, Sink sink) {
  const Call call = co_await guests_.call(std::move(target));
  co_await naming_paths(call->ask(request));
  co_await sink({});
  for (uint64_t left = request.length;;) {
    const Frame frame = co_await call->next();
    if (frame.is<Ok>()) co_return;
    const std::string_view bytes = frame.as<protocol::Data>().bytes;
    if (bytes.empty() || bytes.size() > left)
      throw Error(Code::unavailable, "the sandbox sent what was not asked for");
    left -= bytes.size();
    co_await sink(bytes);
  }
}

Task<Files::Written> Files::write(Target target, protocol::WriteFile request, Source source) {
  const Call call = co_await guests_.call(std::move(target));
  co_await call->send(request);
  const auto go = co_await naming_paths(call->expect<protocol::Proceed>());
  Written written{.path = go.path};
  if (go.done_already) co_return written;
  co_await send_all(*call.guest, source, written.bytes);
  co_await naming_paths(call->expect<Ok>());
  co_return written;
}

Task<Watch> Files::watch(Target target, protocol::Watch request) {
  Call call = co_await guests_.call(std::move(target));
  co_await naming_paths(call->ask(request));
  call->mark_resumable();
  call.in_use.reset();
  co_return Watch{guests_, std::move(call), std::move(request)};
}

Task<std::optional<protocol::FileEvent>> Watch::next() {
  for (bool is_new_call = false;; is_new_call = true) {
    try {
      if (is_new_call) {
        co_await call_->ask(request_);
        co_return protocol::FileEvent{protocol::Change::lost};
      }
      const Frame frame = co_await call_->receive();
      if (frame.is<protocol::Heartbeat>()) co_return std::nullopt;
      co_return frame.as<protocol::FileEvent>();
    } catch (const Error& error) {
      if (!guest_client::is_interruption(error)) throw;
    }
    co_await guests_.redial(call_);
  }
}

Task<std::pair<std::string, std::vector<protocol::FileEvent>>> Files::poll(
    Target target, protocol::PollWatch request) {
  const Call call = co_await guests_.call(std::move(target));
  co_await call->send(request);
  const auto folder = co_await call->expect<protocol::FileEntry>();
  std::vector<protocol::FileEvent> events;
  co_await call->collect<Ok>(events, protocol::kMaxListed);
  co_return std::pair{folder.path, std::move(events)};
}

Task<protocol::Tracking> Files::track_changes(Target target, protocol::TrackChanges request) {
  const Call call = co_await guests_.call(std::move(target));
  co_await call->send(request);
  co_return co_await naming_paths(call->expect<protocol::Tracking>());
}

Task<Files::ChangeList> Files::list_changes(Target target, protocol::ListChanges request) {
  const Call call = co_await guests_.call(std::move(target));
  co_await call->send(request);
  ChangeList changes;
  changes.tracking =
      co_await call->collect<protocol::Tracking>(changes.files, protocol::kMaxListed);
  co_return changes;
}

}  // namespace space::dataplane
