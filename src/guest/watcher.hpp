#pragma once

#include <map>

#include "base/stream.hpp"
#include "guest/users.hpp"
#include "protocol/file_messages.hpp"

namespace space::guest {

// Reports changes to files through inotify, in the folders that one user may read.
class Watcher {
 public:
  using Filter = std::function<bool(const fs::path&)>;
  enum class Depth : uint8_t { one_folder, recursive };

  // Folders for which `skips` returns true are not watched.
  Watcher(User user, Depth depth, Filter skips = {});

  // Starts watching `path`, and returns it as an absolute path. Blocks while it walks the tree.
  fs::path add_root(const std::string& path);

  Task<> until_ready() { return inotify_.until_readable(); }
  // Returns a batch of pending events. The batch is empty only if no event is pending.
  std::vector<protocol::FileEvent> read_events();
  // Calls `visit` for every pending event. It returns even if new events keep arriving.
  void drain(const std::function<void(protocol::FileEvent)>& visit);

 private:
  void watch_tree(const fs::path& root, std::vector<protocol::FileEvent>* contents);
  void unwatch_tree(const fs::path& root);
  void translate(int watch, uint32_t mask, std::string_view name,
                 std::vector<protocol::FileEvent>& events);

  User user_;
  bool recursive_;
  Filter skips_;
  Stream inotify_;
  std::map<int, fs::path> folder_by_watch_;
  std::vector<fs::path> roots_;
};

}  // namespace space::guest
