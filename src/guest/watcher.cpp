#include "guest/watcher.hpp"

#include <sys/inotify.h>

#include <algorithm>
#include <cstring>

namespace space::guest {

using protocol::Change;
using protocol::FileEvent;

namespace {

constexpr size_t kMaxFolders = 20'000;
constexpr uint32_t kEvents =
    IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF;

Change change_for(uint32_t mask) {
  if ((mask & IN_CREATE) != 0) return Change::created;
  if ((mask & IN_MODIFY) != 0) return Change::modified;
  if ((mask & (IN_DELETE | IN_DELETE_SELF)) != 0) return Change::removed;
  return (mask & IN_ATTRIB) != 0 ? Change::chmod : Change::renamed;
}

}  // namespace

Watcher::Watcher(User user, Depth depth, Filter skips)
    : user_(std::move(user)),
      recursive_(depth == Depth::recursive),
      skips_(std::move(skips)),
      inotify_(Fd{check(::inotify_init1(IN_CLOEXEC), "start a watch")}) {}

fs::path Watcher::add_root(const std::string& path) {
  const ScopedUser as_user{user_};
  roots_.push_back(resolve(user_, path));
  watch_tree(roots_.back(), nullptr);
  return roots_.back();
}

// Watches `root` and, if the watcher is recursive, the folders beneath it. Files can appear in a
// new folder before its watch is added, so if `contents` is not null, it receives a `created` event
// for everything found.
void Watcher::watch_tree(const fs::path& root, std::vector<FileEvent>* contents) {
  std::vector<fs::path> folders{root};
  while (!folders.empty()) {
    const fs::path folder = std::move(folders.back());
    folders.pop_back();
    const int watch = ::inotify_add_watch(inotify_.fd(), folder.c_str(), kEvents);
    // ENOSPC means that inotify's limit on watches is reached. Any other error is fatal only for a
    // root that the caller named, since other folders may be unreadable or already removed.
    if (watch < 0 && errno != ENOSPC && (contents != nullptr || folder != root)) continue;
    if (watch < 0 && errno != ENOSPC) check(-1, "watch ", folder);
    if (watch < 0 || folder_by_watch_.size() >= kMaxFolders) {
      throw Error(Code::invalid_argument, root, " has too many folders to watch")
          .with_errno(EINVAL);
    }
    folder_by_watch_[watch] = folder;
    if (!recursive_) return;
    std::error_code error;
    for (fs::directory_iterator item{folder, error}; item != fs::directory_iterator{};
         item.increment(error)) {
      if (contents != nullptr && contents->size() < protocol::kMaxListed)
        contents->push_back({Change::created, item->path()});
      const bool is_folder = !item->is_symlink(error) && item->is_directory(error);
      if (is_folder && !(skips_ && skips_(item->path()))) folders.push_back(item->path());
    }
  }
}

void Watcher::unwatch_tree(const fs::path& root) {
  std::erase_if(folder_by_watch_, [&](const auto& entry) {
    const bool inside =
        entry.second == root || entry.second.native().starts_with(root.native() + '/');
    if (inside) ::inotify_rm_watch(inotify_.fd(), entry.first);
    return inside;
  });
}

std::vector<FileEvent> Watcher::read_events() {
  std::vector<FileEvent> events;
  std::string buffer(16 * kKiB, '\0');
  while (events.empty()) {
    const size_t got = inotify_.try_read(buffer).value_or(0);
    if (got == 0) break;
    for (size_t at = 0; at < got;) {
      inotify_event event{};
      std::memcpy(&event, &buffer[at], sizeof(event));
      at += sizeof(event);
      translate(event.wd, event.mask, event.len > 0 ? &buffer[at] : "", events);
      at += event.len;
    }
  }
  if (events.size() >= protocol::kMaxListed) events.push_back({Change::lost, roots_.front()});
  return events;
}

void Watcher::drain(const std::function<void(FileEvent)>& visit) {
  constexpr int kMaxBatches = 256;  // Enough to empty a full inotify queue.
  for (int batch = 0; batch < kMaxBatches; ++batch) {
    std::vector<FileEvent> events = read_events();
    if (events.empty()) return;
    for (FileEvent& event : events) visit(std::move(event));
  }
}

void Watcher::translate(int watch, uint32_t mask, std::string_view name,
                        std::vector<FileEvent>& events) {
  if ((mask & IN_Q_OVERFLOW) != 0) events.push_back({Change::lost, roots_.front()});
  if ((mask & IN_IGNORED) != 0) folder_by_watch_.erase(watch);
  const auto found = folder_by_watch_.find(watch);
  if (found == folder_by_watch_.end() || (mask & kEvents) == 0) return;
  const fs::path path = name.empty() ? found->second : found->second / name;
  // An event with no name is about the watched folder itself. Unless that folder is a root, the
  // watch on its parent has already reported the event.
  if (name.empty() && std::ranges::count(roots_, path) == 0) return;
  events.push_back({change_for(mask), path, (mask & IN_MOVED_TO) != 0});

  if (!recursive_ || name.empty() || (mask & IN_ISDIR) == 0) return;
  if ((mask & IN_MOVED_FROM) != 0) unwatch_tree(path);
  if ((mask & (IN_CREATE | IN_MOVED_TO)) == 0 || (skips_ && skips_(path))) return;
  try {
    const ScopedUser as_user{user_};
    watch_tree(path, &events);
  } catch (const Error&) {
    events.push_back({Change::lost, path});
  }
}

}  // namespace space::guest
