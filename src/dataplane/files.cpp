#include "dataplane/files.hpp"

#include <sys/stat.h>

namespace space::dataplane {

using protocol::Frame;
using protocol::Ok;

namespace {

Task<> send_all(guest_client::GuestCall& guest, const ByteSource& source, uint64_t& count) {
  for (;;) {
    const std::string_view piece = co_await source();
    if (piece.empty()) break;
    // An early answer means that the guest has failed the write. The caller reads the error.
    if (guest.channel().stream().has_input()) co_return;
    for (size_t at = 0; at < piece.size(); at += protocol::kDataBytes) {
      co_await guest.send_data(piece.substr(at, protocol::kDataBytes));
    }
    count += piece.size();
  }
  co_await guest.send(Ok{});
}

Task<std::string> read_all(const ByteSource& source) {
  for (std::string bytes;;) {
    const std::string_view piece = co_await source();
    if (piece.empty()) co_return bytes;
    bytes += piece;
  }
}

}  // namespace

Task<protocol::FileEntry> Files::stat(SandboxRef target, protocol::Stat request) {
  const GuestConnection connection = co_await guests_.connect(std::move(target));
  co_await connection->send(request);
  co_return co_await tag_path_errors(connection->expect<protocol::FileEntry>());
}

Task<Files::Listing> Files::list(SandboxRef target, protocol::List request) {
  const GuestConnection connection = co_await guests_.connect(std::move(target));
  co_await connection->send(request);
  std::vector<protocol::FileEntry> entries;
  const Ok end = co_await tag_path_errors(connection->collect<Ok>(entries, protocol::kMaxListed));
  const uint64_t total = end.length.value_or(entries.size());
  if (request.page && !end.length) {
    // The agent of SPACE 0.1 has sent the whole folder.
    std::ranges::sort(entries, {}, [](const auto& entry) {
      return std::pair{!S_ISDIR(entry.mode), std::string_view{entry.path}};
    });
    entries.erase(entries.begin(),
                  entries.begin() + std::min<ptrdiff_t>(request.page->offset, std::ssize(entries)));
    entries.resize(std::min<size_t>(entries.size(), request.page->limit));
  }
  co_return Listing{std::move(entries), total};
}

Task<> Files::read(SandboxRef target, protocol::ReadFile request, OnOpen on_open, ByteSink sink) {
  const auto not_asked_for = [] {
    return Error(Code::unavailable, "the sandbox sent what was not asked for");
  };
  const GuestConnection connection = co_await guests_.connect(std::move(target));
  co_await connection->send(request);
  const Ok opened = co_await tag_path_errors(connection->expect<Ok>());
  uint64_t left = opened.length.value_or(request.length);
  if (left > request.length) throw not_asked_for();
  co_await on_open(opened.length);
  for (;;) {
    const Frame frame = co_await connection->next();
    if (frame.is<Ok>()) break;
    const std::string_view bytes = frame.as<protocol::Data>().bytes;
    if (bytes.empty() || bytes.size() > left) throw not_asked_for();
    left -= bytes.size();
    co_await sink(bytes);
  }
  if (opened.length && left > 0)
    throw Error(Code::unavailable, "the file shrank while it was being read");
}

Task<Files::Written> Files::write(SandboxRef target, protocol::WriteFile request, ByteSource source,
                                  std::optional<uint64_t> max_bytes) {
  std::string content;
  if (max_bytes && *max_bytes <= protocol::kMaxSmallFileBytes) {
    content = co_await read_all(source);
    request.content = content;
  }
  const GuestConnection connection = co_await guests_.connect(std::move(target));
  co_await connection->send(request);
  const auto proceed = co_await tag_path_errors(connection->expect<protocol::Proceed>());
  Written written{.bytes = content.size(), .path = proceed.path};
  if (proceed.done_already) co_return written;
  if (request.content) {
    // The agent of SPACE 0.1 has ignored the content.
    if (!content.empty()) co_await connection->send_data(content);
    co_await connection->send(Ok{});
  } else {
    co_await send_all(*connection.guest, source, written.bytes);
  }
  co_await tag_path_errors(connection->expect<Ok>());
  co_return written;
}

Task<FileWatcher> Files::watch(SandboxRef target, protocol::Watch request) {
  GuestConnection connection = co_await guests_.connect(std::move(target));
  co_await tag_path_errors(connection->ask(request));
  connection->mark_resumable();
  connection.in_use.reset();
  co_return FileWatcher{guests_, std::move(connection), std::move(request)};
}

Task<std::optional<protocol::FileEvent>> FileWatcher::next() {
  for (bool is_new_call = false;; is_new_call = true) {
    try {
      if (is_new_call) {
        co_await connection_->ask(request_);
        co_return protocol::FileEvent{protocol::Change::lost};
      }
      const Frame frame = co_await connection_->receive();
      if (frame.is<protocol::Heartbeat>()) co_return std::nullopt;
      co_return frame.as<protocol::FileEvent>();
    } catch (const Error& error) {
      if (!guest_client::is_interruption(error)) throw;
    }
    co_await guests_.reconnect(connection_);
  }
}

Task<std::pair<std::string, std::vector<protocol::FileEvent>>> Files::poll(
    SandboxRef target, protocol::PollWatch request) {
  const GuestConnection connection = co_await guests_.connect(std::move(target));
  co_await connection->send(request);
  const auto folder = co_await connection->expect<protocol::FileEntry>();
  std::vector<protocol::FileEvent> events;
  co_await connection->collect<Ok>(events, protocol::kMaxListed);
  co_return std::pair{folder.path, std::move(events)};
}

Task<protocol::Tracking> Files::track_changes(SandboxRef target, protocol::TrackChanges request) {
  const GuestConnection connection = co_await guests_.connect(std::move(target));
  co_await connection->send(request);
  co_return co_await tag_path_errors(connection->expect<protocol::Tracking>());
}

Task<Files::ChangeList> Files::list_changes(SandboxRef target, protocol::ListChanges request) {
  const GuestConnection connection = co_await guests_.connect(std::move(target));
  co_await connection->send(request);
  ChangeList changes;
  changes.tracking =
      co_await connection->collect<protocol::Tracking>(changes.files, protocol::kMaxListed);
  co_return changes;
}

}  // namespace space::dataplane
