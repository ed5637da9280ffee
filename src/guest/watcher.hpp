#pragma once

#include <map>

#include "base/stream.hpp"
#include "guest/users.hpp"
#include "protocol/file_messages.hpp"

namespace space::guest {

// Changes to files, through inotify, as far as one user may see them.
class Watcher {
 public:
  using Filter = std::function<bool(const fs::path&)>;
  enum class Depth : uint8_t { one_folder, recursive };

  // Folders for which `skips` is true are not entered.
  Watcher(User user, Depth depth, Filter skips = {});

  // Returns the absolute path. Blocks, for as long as the tree is large.
  fs::path add_root(const std::string& path);

  Task<> until_ready() { return inotify_.until_readable(); }
  // Some of the events that are waiting. None only if there are none.
  std::vector<protocol::FileEvent> read_events();
  // All that were waiting, though it ends even if more keep coming.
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
