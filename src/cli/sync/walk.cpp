#include "cli/sync/walk.hpp"

#include <algorithm>

#include "git/ignored_files.hpp"
#include "git/index.hpp"

namespace space::cli::sync {
namespace {

constexpr int kCallsAtOnce = 4;
constexpr size_t kMaxSyncedFiles = 400'000;

Error too_many_files_error() {
  return Error(Code::too_large, "a sync takes at most ", kMaxSyncedFiles,
               " files: name a smaller folder, or list some in a .gitignore");
}

Task<> take_turns(const std::vector<std::string>& paths, size_t& next,
                  const std::function<Task<>(std::string)>& work) {
  while (next < paths.size()) co_await work(paths[next++]);
}

// The API shows invalid UTF-8 as U+FFFD, so a name with that character may not be the real one.
bool survives_json(const std::string& text) {
  return repair_utf8(text).find("\xef\xbf\xbd") == std::string::npos;
}

// Lists a tree one level at a time. `list` returns what to keep of a folder.
class Walk {
 public:
  using List = std::function<Task<Listing>(std::string)>;

  explicit Walk(List list) : list_(std::move(list)) {}

  Task<Listing> run() {
    while (!next_level_.empty()) {
      const std::vector<std::string> level = std::exchange(next_level_, {});
      co_await for_each_path(level, std::bind_front(&Walk::visit, this));
    }
    co_return std::move(found_);
  }

 private:
  Task<> visit(std::string folder) {
    for (auto& [name, info] : co_await list_(folder)) {
      std::string path = git::path_in(folder, name);
      if (S_ISDIR(info.mode)) next_level_.push_back(path);
      found_.emplace(std::move(path), std::move(info));
    }
    if (found_.size() > kMaxSyncedFiles) throw too_many_files_error();
  }

  List list_;
  std::vector<std::string> next_level_{""};
  Listing found_;
};

bool has_entry(const Listing& listing, const std::string& name, uint32_t type) {
  const auto found = listing.find(name);
  return found != listing.end() && (found->second.mode & S_IFMT) == type;
}

// Lists a source's folders without what git would ignore. A sandbox chooses what is in them, so the
// time and the memory that this takes are limited.
class UnignoredLister {
 public:
  UnignoredLister(Folder& source, const SyncedFiles& synced, std::set<std::string>& skipped)
      : source_(source), skipped_(skipped), prefix_(source.read_repository(ignored_)) {
    for (const auto& [path, file] : synced) ignored_.track(in_repository(path));
  }

  Task<Listing> list(std::string folder) {
    Listing listing = co_await source_.list(folder);
    entries_seen_ += listing.size();
    if (entries_seen_ > kMaxEntriesSeen) throw too_many_files_error();
    if (has_entry(listing, ".gitignore", S_IFREG)) {
      const std::string text =
          co_await read(folder, listing, ".gitignore", git::IgnoredFiles::kMaxRulesBytes);
      ignored_.add_rules(in_repository(folder), text);
    }
    if (has_entry(listing, ".git", S_IFDIR)) co_await track_files_of(folder);
    std::erase_if(listing,
                  [&](const auto& item) { return is_left_out(folder, item.first, item.second); });
    co_return listing;
  }

 private:
  static constexpr size_t kMaxEntriesSeen = 4 * kMaxSyncedFiles;

  std::string in_repository(const std::string& path) const {
    return path.empty() ? prefix_ : git::path_in(prefix_, path);
  }

  Task<std::string> read(std::string folder, const Listing& listing, std::string name,
                         size_t max_bytes) {
    const std::string path = git::path_in(folder, name);
    const auto require_fit = [&](uint64_t size) {
      if (size > max_bytes)
        throw Error(Code::too_large, quote(path), " has more than ", max_bytes / kMiB, " MiB");
    };
    require_fit(listing.at(name).size);
    const Content content = co_await source_.fetch(path);
    require_fit(content.size);
    std::string bytes;
    content.read([&](std::string_view piece) { bytes += piece; });
    co_return bytes;
  }

  Task<> track_files_of(std::string folder) {
    const std::string repository = git::path_in(folder, ".git");
    const Listing listing = co_await source_.list(repository);
    if (!has_entry(listing, "index", S_IFREG)) co_return;
    const std::string index =
        co_await read(repository, listing, "index", git::IgnoredFiles::kMaxIndexBytes);
    for (const std::string& name : git::tracked_paths(index)) {
      if (++entries_seen_ > kMaxEntriesSeen) throw too_many_files_error();
      ignored_.track(in_repository(git::path_in(folder, name)));
    }
  }

  bool is_left_out(const std::string& folder, const std::string& name, const FileInfo& info) {
    const std::string path = git::path_in(folder, name);
    if (!S_ISREG(info.mode) && !S_ISDIR(info.mode) && !S_ISLNK(info.mode)) return true;
    if (ignored_.covers(in_repository(path), S_ISDIR(info.mode))) return true;
    if (!has_control_characters(name) && survives_json(name) && survives_json(info.target))
      return false;
    skipped_.insert(path);
    return true;
  }

  Folder& source_;
  std::set<std::string>& skipped_;
  git::IgnoredFiles ignored_{now() + 10min};
  std::string prefix_;
  size_t entries_seen_ = 0;
};

Task<Listing> list_if_wanted(Folder& from, const std::set<std::string_view>& wanted,
                             std::string folder) {
  if (!wanted.contains(folder)) co_return Listing{};
  co_return co_await from.list(std::move(folder));
}

}  // namespace

Task<> for_each_path(const std::vector<std::string>& paths,
                     std::function<Task<>(std::string)> work) {
  size_t next = 0;
  Task<> all = take_turns(paths, next, work);
  for (int count = 1; count < kCallsAtOnce; ++count)
    all = both(std::move(all), take_turns(paths, next, work));
  co_await std::move(all);
}

Task<Listing> walk_source(Folder& source, const SyncedFiles& synced,
                          std::set<std::string>& skipped) {
  UnignoredLister lister{source, synced, skipped};
  Walk walk{std::bind_front(&UnignoredLister::list, &lister)};
  co_return co_await walk.run();
}

Task<Listing> walk_towards(Folder& folder, const std::vector<std::string>& paths) {
  std::set<std::string_view> wanted;
  for (const std::string& path : paths) {
    std::string_view above = git::parent_of(path);
    while (wanted.insert(above).second) above = git::parent_of(above);
  }
  Walk walk{[&](std::string inner) { return list_if_wanted(folder, wanted, std::move(inner)); }};
  co_return co_await walk.run();
}

}  // namespace space::cli::sync
