#include "cli/sync/sync.hpp"

#include <ranges>

#include "base/crypto.hpp"
#include "cli/sync/walk.hpp"
#include "git/ignored_files.hpp"

namespace space::cli::sync {
namespace {

// Returns null if there is nothing at `path`, or a folder.
const FileInfo* file_in(const Listing& listing, const std::string& path) {
  const auto found = listing.find(path);
  return found == listing.end() || S_ISDIR(found->second.mode) ? nullptr : &found->second;
}

std::vector<std::string> regular_files(const Listing& listing, std::vector<std::string> paths) {
  std::erase_if(paths, [&](const std::string& path) {
    const FileInfo* info = file_in(listing, path);
    return info == nullptr || !S_ISREG(info->mode);
  });
  return paths;
}

// Returns "" for a missing file.
Task<std::string> version_of(Folder& folder, std::string path, const FileInfo* info) {
  if (info == nullptr) co_return "";
  if (!S_ISREG(info->mode)) co_return S_ISLNK(info->mode) ? "link " + info->target : "other";
  const Content content = co_await folder.fetch(std::move(path));
  Sha256 digest;
  content.read([&](std::string_view piece) { digest.add(piece); });
  co_return cat(info->is_executable() ? "program " : "file ", digest.hex());
}

class Run {
 public:
  Run(End source, End destination, OnConflict on_conflict, SyncedFiles& synced, Report& report)
      : source_(source),
        destination_(destination),
        forces_(on_conflict == OnConflict::overwrite),
        synced_(synced),
        report_(report) {}

  Task<> run() {
    std::set<std::string> skipped;
    from_ = co_await walk_source(source_.folder, synced_, skipped);
    for (const std::string& path : skipped) report_[path] = Outcome::skipped;
    distrust_moved_stamps();
    std::vector<std::string> paths = suspects();
    std::vector<std::string> unknown = regular_files(from_, paths);
    std::erase_if(unknown,
                  [&](const std::string& path) { return has_same_stamp(source_, from_, path); });
    co_await source_.folder.prefetch(std::move(unknown));
    co_await for_each_path(paths, std::bind_front(&Run::read_source, this));
    std::erase_if(paths, [&](const std::string& path) { return !versions_.contains(path); });
    // The destination is read last, so that it has the least time to change before it is written.
    to_ = co_await walk_towards(destination_.folder, paths);
    std::erase_if(paths, [&](const std::string& path) {
      return versions_.at(path) == last_synced(path).version &&
             has_same_stamp(destination_, to_, path);
    });
    co_await destination_.folder.prefetch(regular_files(to_, paths));
    co_await for_each_path(paths, std::bind_front(&Run::decide, this));
    co_await remove_files();
    co_await deliver_files();
  }

 private:
  SyncedFile last_synced(const std::string& path) const {
    const auto found = synced_.find(path);
    return found == synced_.end() ? SyncedFile{} : found->second;
  }

  bool has_same_stamp(const End& end, const Listing& listing, const std::string& path) const {
    const FileInfo* info = file_in(listing, path);
    // A link's target is known already, which is better than a stamp.
    if (info != nullptr && S_ISLNK(info->mode))
      return last_synced(path).version == "link " + info->target;
    return info != nullptr && last_synced(path).*end.stamp == info->stamp();
  }

  // Files of one size that were written together have one stamp. If one of them is gone or has been
  // replaced, it may have been renamed onto any of the others.
  void distrust_moved_stamps() {
    std::set<std::string> moved;
    for (const auto& [path, file] : synced_) {
      if (forces_ || !has_same_stamp(source_, from_, path)) moved.insert(file.*source_.stamp);
    }
    for (auto& [path, file] : synced_) {
      if (moved.contains(file.*source_.stamp)) (file.*source_.stamp).clear();
    }
  }

  // Returns the paths at which the destination may need a change.
  std::vector<std::string> suspects() const {
    std::vector<std::string> paths;
    for (const auto& [path, info] : from_) {
      if (!S_ISDIR(info.mode) && (forces_ || !has_same_stamp(source_, from_, path)))
        paths.push_back(path);
    }
    for (const auto& [path, file] : synced_) {
      if (file_in(from_, path) == nullptr && !report_.contains(path)) paths.push_back(path);
    }
    return paths;
  }

  Task<> read_source(std::string path) {
    const FileInfo* info = file_in(from_, path);
    std::string version = last_synced(path).version;
    if (!has_same_stamp(source_, from_, path))
      version = co_await version_of(source_.folder, path, info);
    const bool is_unchanged = info != nullptr && version == last_synced(path).version;
    if (is_unchanged) synced_[path].*source_.stamp = info->stamp();
    if (!is_unchanged || forces_) versions_[path] = std::move(version);
  }

  Task<> decide(std::string path) {
    const std::string& wanted = versions_.at(path);
    const std::string agreed = last_synced(path).version;
    // A stamp is not proof enough for giving up a file, so its content is read.
    const FileInfo* present = file_in(to_, path);
    const std::string version = co_await version_of(destination_.folder, path, present);
    if (version == wanted) {
      remember(path, present == nullptr ? "" : present->stamp());
    } else if (version != agreed && !forces_) {
      report_[path] = Outcome::conflict;
    } else if (present == nullptr) {
      plan_[path] = Outcome::created;
    } else if (version != agreed) {
      plan_[path] = Outcome::overwritten;
    } else {
      plan_[path] = wanted.empty() ? Outcome::removed : Outcome::updated;
    }
  }

  // Notes that the destination now has what the source has.
  void remember(const std::string& path, std::string destination_stamp) {
    const FileInfo* info = file_in(from_, path);
    if (info == nullptr) {
      synced_.erase(path);
      return;
    }
    SyncedFile& file = synced_[path];
    file.version = versions_.at(path);
    file.*source_.stamp = info->stamp();
    file.*destination_.stamp = std::move(destination_stamp);
  }

  Task<bool> remove(std::string path) {
    const bool is_gone = co_await destination_.folder.remove(path);
    if (is_gone) to_.erase(path);
    co_return is_gone;
  }

  Task<> remove_file(std::string path) {
    const bool is_gone = co_await remove(path);
    report_[path] = is_gone ? plan_.at(path) : Outcome::conflict;
    if (is_gone) remember(path, "");
  }

  // Also removes the folders that this leaves empty, unless the source still has them.
  Task<> remove_files() {
    std::vector<std::string> files;
    std::set<std::string> folders;
    for (const auto& [path, outcome] : plan_) {
      if (file_in(from_, path) != nullptr) continue;
      files.push_back(path);
      for (std::string above{git::parent_of(path)}; !above.empty() && !from_.contains(above);
           above = std::string{git::parent_of(above)})
        folders.insert(above);
    }
    co_await for_each_path(files, std::bind_front(&Run::remove_file, this));
    for (const std::string& folder : std::views::reverse(folders)) co_await remove(folder);
  }

  // Removes a folder that holds nothing but folders. One with any file in it always stays.
  Task<bool> remove_hollow_folder(std::string folder) {
    for (const auto& [name, info] : co_await destination_.folder.list(folder)) {
      if (!S_ISDIR(info.mode)) co_return false;
      if (!co_await remove_hollow_folder(git::path_in(folder, name))) co_return false;
    }
    co_return co_await remove(folder);
  }

  // Deals with a folder at `path`, or a file or link where a folder above it should be. Returns
  // whether the way is clear.
  Task<bool> make_way(std::string path) {
    if (to_.contains(path) && file_in(to_, path) == nullptr)
      co_return co_await remove_hollow_folder(path);
    for (std::string above{git::parent_of(path)}; !above.empty();
         above = std::string{git::parent_of(above)}) {
      if (file_in(to_, above) == nullptr) continue;
      if (!forces_) co_return false;
      report_[above] = Outcome::overwritten;
      co_return co_await remove(above);
    }
    co_return true;
  }

  Task<> deliver_files() {
    std::vector<Delivery> files;
    for (const auto& [path, outcome] : plan_) {
      const FileInfo* info = file_in(from_, path);
      if (info == nullptr) continue;
      if (!co_await make_way(path)) {
        report_[path] = Outcome::conflict;
        continue;
      }
      Delivery& file = files.emplace_back(Delivery{path, *info});
      if (S_ISREG(info->mode)) file.content = co_await source_.folder.fetch(path);
      if (const FileInfo* present = file_in(to_, path)) file.replaced_stamp = present->stamp();
    }
    co_await finally(destination_.folder.deliver(files), note_delivered(files));
    for (const Delivery& file : files) report_.try_emplace(file.path, Outcome::conflict);
  }

  Task<> note_delivered(const std::vector<Delivery>& files) {
    for (const Delivery& file : files) {
      if (file.stamp.empty()) continue;
      remember(file.path, file.stamp);
      report_[file.path] = plan_.at(file.path);
    }
    co_return;
  }

  End source_;
  End destination_;
  bool forces_;
  SyncedFiles& synced_;
  Report& report_;
  Listing from_;
  Listing to_;
  std::map<std::string, std::string> versions_;  // The source's, of the paths that may need work.
  Report plan_;
};

}  // namespace

Task<> carry_changes(End source, End destination, OnConflict on_conflict, SyncedFiles& synced,
                     Report& report) {
  // An empty destination has been made anew, and has not had each of its files deleted.
  if (const Listing top = co_await destination.folder.list(""); top.empty()) synced.clear();
  if (const Listing top = co_await source.folder.list("");
      top.empty() && !synced.empty() && on_conflict != OnConflict::overwrite)
    throw Error(Code::failed_precondition, "the source is empty: give --force to remove the ",
                synced.size(), " synced files from the destination too");
  Run run{source, destination, on_conflict, synced, report};
  co_await run.run();
}

}  // namespace space::cli::sync
