#include "guest/file_service.hpp"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "base/defer.hpp"
#include "base/sparse.hpp"
#include "guest/entries.hpp"
#include "guest/file_writer.hpp"
#include "guest/heartbeats.hpp"
#include "guest/merge.hpp"

namespace space::guest {

using protocol::Channel;
using protocol::entry_for;
using protocol::FileEntry;
using protocol::kRepeatWindow;
using protocol::Ok;

namespace {

constexpr size_t kMaxRequestIds = 20'000;

// Runs blocking `work` on another thread, and sends heartbeats to the host meanwhile.
Task<> run_off_loop(Channel& channel, std::function<void()> work) {
  return with_heartbeats(channel, run_blocking(std::move(work)));
}

// Like `run_off_loop`, but runs quick work at once, since two changes of thread would take longer.
Task<> run_where_fit(Channel& channel, bool is_quick, std::function<void()> work) {
  if (is_quick) co_return work();
  co_await run_off_loop(channel, std::move(work));
}

// Looks up `path` without leaving the root file system, and fails with EXDEV if it leads elsewhere.
// Another mount, such as a bucket through FUSE, may take any time to answer.
Fd find_on_root_mount(const fs::path& path) {
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_XDEV};
  return Fd{static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof(how)))};
}

bool is_quick_to_open(const fs::path& path) { return find_on_root_mount(path) || errno == ENOENT; }

// Replacing a large file is slow, because its blocks have to be freed.
bool is_quick_to_replace(const fs::path& path) {
  const Fd file = find_on_root_mount(path);
  return file ? size_of(file) <= kMiB : errno == ENOENT;
}

// Runs `work`, which opens or inspects `path`, as the user. It creates no file, so it makes no
// difference who a privileged user is, and the thread stays root.
Task<> inspect_as(Channel& channel, const User& user, const fs::path& path,
                  std::function<void()> work) {
  co_await run_where_fit(channel, is_quick_to_open(path), [&] {
    const ScopedUser as_user{user.privileged ? User{} : user};
    work();
  });
}

// Reads until `buffer` is full or the file ends, and returns the part of `buffer` that it filled.
std::string_view read_fully(const Fd& file, std::span<char> buffer, const std::string& name) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t got =
        check(::read(file.get(), buffer.data() + filled, buffer.size() - filled), "read ", name);
    if (got == 0) break;
    filled += got;
  }
  return {buffer.data(), filled};
}

}  // namespace

Task<> FileService::run_as_user(Channel& channel, const protocol::UserPath& place,
                                std::function<void(const fs::path&)> work) const {
  const auto located = profile_.locate(place);
  co_await run_off_loop(channel, [&] {
    const ScopedUser as_user{located.first};
    work(located.second);
  });
}

Task<bool> FileService::run_idempotent(Channel& channel, std::string request_id, Task<> change) {
  if (request_id.empty()) {
    co_await std::move(change);
    co_return true;
  }
  while (in_progress_.contains(request_id))
    co_await with_heartbeats(channel, request_finished_.wait());
  if (const auto found = completed_.find(request_id);
      found != completed_.end() && now() - found->second < kRepeatWindow)
    co_return false;
  in_progress_.insert(request_id);
  const Defer leave{[&] {
    in_progress_.erase(request_id);
    request_finished_.notify_all();
  }};
  co_await std::move(change);
  // Drop expired and excess ids. An id begins with a timestamp, so the map's first is the oldest.
  while (!completed_.empty() && (completed_.size() >= kMaxRequestIds ||
                                 now() - completed_.begin()->second > kRepeatWindow))
    completed_.erase(completed_.begin());
  completed_[request_id] = now();
  co_return true;
}

Task<> FileService::serve(Channel& channel, protocol::Stat request) {
  const auto located = profile_.locate(request.place);
  FileEntry entry;
  co_await inspect_as(channel, located.first, located.second, [&] {
    entry = entry_for(located.second, request.follow_link);
    if (request.place.privileged) add_details({&entry, 1});
  });
  co_await channel.finish(entry);
}

Task<> FileService::serve(Channel& channel, protocol::List request) {
  std::vector<FileEntry> entries;
  Ok end;
  co_await run_as_user(channel, request.place, [&](const fs::path& path) {
    if (request.page) {
      std::tie(entries, end.length) = list_page(path, *request.page);
    } else {
      entries = list_folder(path, request.depth);
    }
    if (request.place.privileged) add_details(entries);
  });
  for (const FileEntry& entry : entries) channel.queue(entry);
  co_await channel.finish(end);
}

Task<> FileService::serve(Channel& channel, protocol::ReadFile request) {
  const auto located = profile_.locate(request.place);
  const fs::path& path = located.second;
  Fd file;
  uint64_t size = 0;
  co_await inspect_as(channel, located.first, path, [&] {
    // O_NONBLOCK, because opening a FIFO would otherwise block until it has a writer.
    file = open_file(path, O_RDONLY | O_NONBLOCK);
    size = require_regular(file, path).st_size;
  });
  if (request.offset > 0)
    check(::lseek(file.get(), static_cast<off_t>(request.offset), SEEK_SET), "seek in ", path);

  // A file that grows meanwhile is sent as it was. Files in /proc claim to be empty, and are read
  // to their end.
  uint64_t left = request.length;
  if (size > 0) left = std::min(left, size - std::min(size, request.offset));
  const auto buffer = std::make_unique_for_overwrite<std::array<char, protocol::kDataBytes>>();
  for (bool is_first = true;; is_first = false) {
    const size_t wanted = std::min<uint64_t>(left, buffer->size());
    const std::string_view bytes = read_fully(file, {buffer->data(), wanted}, request.place.path);
    const bool is_last = bytes.size() < wanted || bytes.size() == left;
    if (is_first && is_last) {
      channel.queue(Ok{.length = bytes.size()});
    } else if (is_first) {
      channel.queue(Ok{.length = size > 0 ? std::optional{left} : std::nullopt});
    }
    if (is_last) {
      if (!bytes.empty()) channel.queue(protocol::Data{bytes});
      break;
    }
    left -= bytes.size();
    co_await channel.send_data(bytes);
  }
  co_await channel.finish(Ok{});
}

Task<> FileService::receive_file(Channel& channel, const protocol::WriteFile& request,
                                 const User& user, const fs::path& path) {
  // An append is buffered whole in memory, so only one runs at a time.
  std::optional<Semaphore::Permit> permit;
  if (request.append)
    co_await with_heartbeats(channel, store_result(append_mutex_.acquire(), permit));
  if (request.content) {
    co_return co_await run_where_fit(channel, is_quick_to_replace(path), [&] {
      FileWriter writer{user, path, request};
      writer.write(*request.content);
      writer.commit();
    });
  }
  std::optional<FileWriter> writer;
  co_await run_off_loop(channel, [&] { writer.emplace(user, path, request); });
  const protocol::Proceed proceed{.path = path};
  co_await channel.send(proceed);
  for (;;) {
    const protocol::Frame frame = co_await channel.receive();
    if (frame.is<Ok>()) break;
    writer->write(frame.as<protocol::Data>().bytes);
  }
  co_await run_off_loop(channel, [&] { writer->commit(); });
}

Task<> FileService::serve(Channel& channel, protocol::WriteFile request) {
  const auto located = profile_.locate(request.place);
  const bool is_new = co_await run_idempotent(
      channel, request.request_id, receive_file(channel, request, located.first, located.second));
  if (is_new && !request.content) co_return co_await channel.finish(Ok{});
  const protocol::Proceed done{.done_already = true, .path = located.second};
  co_await channel.finish(done);
}

Task<> FileService::serve(Channel& channel, protocol::MakeFolder request) {
  co_await run_as_user(channel, request.place, [&](const fs::path& path) {
    if (request.make_parents) make_folder(path.parent_path());
    std::error_code ignored;
    const int error = ::mkdir(path.c_str(), 0777) == 0 ? 0 : errno;
    if (error != 0 && !fs::is_directory(path, ignored))
      throw Error::from_errno(error, cat("create the folder ", path));
  });
  co_await channel.finish(Ok{});
}

Task<> FileService::serve(Channel& channel, protocol::Remove request) {
  co_await run_as_user(channel, request.place, [&](const fs::path& path) {
    if (path == "/") throw Error(Code::invalid_argument, "/ cannot be removed").with_errno(EINVAL);
    std::error_code error;
    if (request.recursive) {
      fs::remove_all(path, error);
    } else {
      fs::remove(path, error);
    }
    if (error) throw Error::from_errno(error.value(), cat("remove ", path));
  });
  co_await channel.finish(Ok{});
}

Task<> FileService::serve(Channel& channel, protocol::Rename request) {
  const fs::path target =
      profile_.locate({request.place.user, request.new_path, request.place.privileged}).second;
  const auto rename = [&](const fs::path& path) {
    check(::rename(path.c_str(), target.c_str()), "rename ", path, " to ", target);
  };
  co_await run_idempotent(channel, request.request_id, run_as_user(channel, request.place, rename));
  co_await channel.finish(Ok{});
}

Task<> FileService::serve(Channel& channel, protocol::MergeIntoParent request) {
  co_await run_as_user(channel, request.place,
                       [](const fs::path& path) { merge_folder(path, path.parent_path()); });
  co_await channel.finish(Ok{});
}

Task<> FileService::serve(Channel& channel, protocol::SetOwnership request) {
  co_await run_as_user(channel, request.place, [&](const fs::path& path) {
    check(::chown(path.c_str(), request.uid.value_or(-1), request.gid.value_or(-1)),
          "set the owner of ", path);
    if (request.mode) check(::chmod(path.c_str(), *request.mode), "set the mode of ", path);
  });
  co_await channel.finish(Ok{});
}

Task<> FileService::serve(Channel& channel, protocol::Survey request) {
  protocol::TreeWalker walker{request.path};
  while (!walker.is_done()) {
    std::vector<FileEntry> entries;
    co_await run_off_loop(channel, [&] { walker.next_batch(entries); });
    for (const FileEntry& entry : entries) channel.queue(entry);
    co_await channel.flush();
  }
  co_await channel.finish(Ok{});
}

Task<> FileService::serve(Channel& channel, protocol::Sync /*request*/) {
  co_await run_off_loop(channel, ::sync);
  co_await channel.finish(Ok{});
}

}  // namespace space::guest
