#include "node/changes/patch.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "git/ignored_files.hpp"
#include "git/index.hpp"
#include "node/changes/git_diff.hpp"

namespace space::node {
namespace {

constexpr size_t kMaxPatchedFiles = 20'000;
constexpr size_t kMaxPatchedFileBytes = 32 * kMiB;
constexpr size_t kMaxTrackedBytes = 64 * kMiB;
constexpr Duration kIgnoringTime = 1min;

// One version of the folder, as git sees it.
class WorkTree {
 public:
  WorkTree(FolderVersion& version, const std::string& folder)
      : version_(version), prefix_(folder == "/" ? folder : folder + '/') {}

  // Reads the .gitignore files that bear on `changes`, and the indexes of their repositories.
  Task<> learn_rules(const std::vector<guest_client::FileChange>& changes) {
    bool has_rules = false;
    for (const std::string& top : folders_with(".gitignore", changes)) {
      const std::string folder{git::parent_of(relative(top))};
      if (co_await offload([&] { return ignored_.covers(folder, true); })) continue;
      const auto text = co_await version_.files.read(top + ".gitignore", 0,
                                                     git::IgnoredFiles::kMaxRulesBytes + 1);
      ignored_.add_rules(folder, text.value_or(""));
      has_rules = true;
    }
    if (!has_rules) co_return;
    for (const std::string& top : folders_with(".git/index", changes)) co_await learn_index(top);
    // The folder may itself be a part of a repository.
    for (std::string top = prefix_; top != "/" && version_.find(prefix_ + ".git") == nullptr;) {
      top.resize(top.rfind('/', top.size() - 2) + 1);
      if (co_await learn_index(top)) break;
    }
  }

  // Returns whether this version has a file at `path` that git would not ignore. Blocks.
  bool shows(const std::string& path) {
    return file_at(path) != nullptr && !ignored_.covers(relative(path), false);
  }

  Task<> add_to(GitDiff& diff, GitDiff::Side side, const std::string& path) {
    const protocol::FileEntry* entry = file_at(path);
    if (entry == nullptr) co_return;
    std::optional<std::string> content = entry->link_target;
    if (S_ISREG(entry->mode))
      content = co_await version_.files.read(path, 0, kMaxPatchedFileBytes + 1);
    if (!content) co_return;  // It has just been removed.
    if (content->size() > kMaxPatchedFileBytes)
      throw Error(Code::too_large, quote(path), " has more than ", kMaxPatchedFileBytes / kMiB,
                  " MiB, which is too much for a patch: list it in a .gitignore");
    co_await diff.add(side, std::string{relative(path)}, entry->mode, std::move(*content));
  }

 private:
  std::string_view relative(std::string_view path) const { return path.substr(prefix_.size()); }

  // An agent can claim any path.
  bool is_inside(std::string_view path) const {
    return path.starts_with(prefix_) && git::stays_inside(relative(path));
  }

  // Git knows only regular files and symlinks.
  const protocol::FileEntry* file_at(const std::string& path) const {
    const protocol::FileEntry* entry = is_inside(path) ? version_.find(path) : nullptr;
    return entry != nullptr && (S_ISREG(entry->mode) || S_ISLNK(entry->mode)) ? entry : nullptr;
  }

  // Returns the folders that have both the regular file `name` and a change, each before those
  // inside it. They are absolute and end in a slash.
  std::set<std::string> folders_with(std::string_view name,
                                     const std::vector<guest_client::FileChange>& changes) const {
    const std::string ending = cat('/', name);
    const auto path_of_change = [](const guest_client::FileChange& change) -> std::string_view {
      return change.entry.path;
    };
    std::set<std::string> folders;
    for (const protocol::FileEntry& entry : version_.survey) {
      if (!entry.path.ends_with(ending) || !S_ISREG(entry.mode)) continue;
      const std::string top = entry.path.substr(0, entry.path.size() - name.size());
      const auto first =
          std::ranges::lower_bound(changes, std::string_view{top}, {}, path_of_change);
      if (top.starts_with(prefix_) && first != changes.end() && first->entry.path.starts_with(top))
        folders.insert(top);
    }
    return folders;
  }

  // `top` is absolute and ends in a slash. Returns whether there is a repository.
  Task<bool> learn_index(std::string top) {
    const auto index =
        co_await version_.files.read(top + ".git/index", 0, git::IgnoredFiles::kMaxIndexBytes);
    if (!index) co_return false;
    co_await offload([&] {
      for (const std::string& name : git::tracked_paths(*index)) {
        const std::string path = top + name;
        tracked_bytes_ += path.size();
        if (tracked_bytes_ > kMaxTrackedBytes)
          throw Error(Code::too_large, "the repositories in ", quote(prefix_),
                      " track too many files: name a smaller folder");
        if (file_at(path) != nullptr) ignored_.track(std::string{relative(path)});
      }
    });
    co_return true;
  }

  FolderVersion& version_;
  std::string prefix_;
  git::IgnoredFiles ignored_{now() + kIgnoringTime};
  size_t tracked_bytes_ = 0;
};

}  // namespace

Task<std::string> make_patch(FolderVersions& versions, std::string folder,
                             std::vector<guest_client::FileChange> changes, fs::path scratch) {
  for (const FolderVersion* version : {&versions.before, &versions.after}) {
    const protocol::FileEntry* top = version->find(folder);
    if (top != nullptr && !S_ISDIR(top->mode) && !S_ISLNK(top->mode))
      throw invalid_field("path", "must be a folder");
  }
  WorkTree before{versions.before, folder};
  WorkTree after{versions.after, folder};
  co_await both(before.learn_rules(changes), after.learn_rules(changes));
  // Each version is judged by its own rules. Otherwise, removing a folder together with its
  // .gitignore would put the removal of every ignored file into the patch.
  co_await offload([&] {
    std::erase_if(changes, [&](const guest_client::FileChange& change) {
      return !after.shows(change.entry.path) && !before.shows(change.entry.path);
    });
  });
  changes = co_await without_touched(versions, std::move(changes));
  if (changes.size() > kMaxPatchedFiles)
    throw Error(Code::too_large, changes.size(), " files have changed, and a patch has at most ",
                kMaxPatchedFiles, ": name a smaller folder, or list some in a .gitignore");
  GitDiff diff = co_await offload([&] { return GitDiff{scratch}; });
  for (const guest_client::FileChange& change : changes) {
    co_await before.add_to(diff, GitDiff::Side::before, change.entry.path);
    co_await after.add_to(diff, GitDiff::Side::after, change.entry.path);
  }
  co_return co_await diff.finish();
}

}  // namespace space::node
