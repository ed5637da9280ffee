#include "cli/sync/local_folder.hpp"

#include "base/defer.hpp"
#include "base/id.hpp"
#include "git/ignored_files.hpp"
#include "git/index.hpp"
#include "protocol/survey.hpp"

namespace space::cli::sync {
namespace {

std::optional<FileInfo> inspect(const fs::path& path) {
  try {
    const protocol::FileEntry entry = protocol::entry_for(path);
    return FileInfo{entry.mode, entry.size, entry.modified_us, entry.link_target.value_or("")};
  } catch (const Error& error) {
    if (error.system_errno() != ENOENT) throw;
  }
  return std::nullopt;
}

// In a worktree or a submodule, .git is a file that names the real folder.
fs::path git_folder_of(const fs::path& top) {
  constexpr std::string_view kPointer = "gitdir:";
  if (fs::is_directory(top / ".git")) return top / ".git";
  const std::string text = read_file(top / ".git");
  return top /
         trim(std::string_view{text}.substr(text.starts_with(kPointer) ? kPointer.size() : 0));
}

}  // namespace

std::string LocalFolder::read_repository(git::IgnoredFiles& ignored) {
  fs::path top = root_;
  for (; !fs::exists(top / ".git"); top = top.parent_path()) {
    if (top == top.root_path()) return {};
  }
  std::string inside = top == root_ ? "" : root_.lexically_relative(top).native();
  const fs::path repository = git_folder_of(top);
  git::IgnoredFiles outer = ignored;
  outer.add_rules("", read_file_or_empty(repository / "info/exclude"));
  for (std::string folder = inside; !folder.empty();) {
    folder = std::string{git::parent_of(folder)};
    outer.add_rules(folder, read_file_or_empty(top / folder / ".gitignore"));
  }
  if (fs::exists(repository / "index")) {
    for (std::string& path : git::tracked_paths(read_file(repository / "index")))
      outer.track(std::move(path));
  }
  // Whoever names an ignored folder, such as a build's output, wants what is in it.
  if (!inside.empty() && outer.covers(inside, /*is_folder=*/true)) return {};
  ignored = std::move(outer);
  return inside;
}

Task<Listing> LocalFolder::list(std::string folder) {
  Listing listing;
  for (const fs::directory_entry& item : fs::directory_iterator{root_ / folder}) {
    if (auto info = inspect(item.path())) listing[item.path().filename()] = std::move(*info);
  }
  co_return listing;
}

Task<Content> LocalFolder::fetch(std::string path) {
  const fs::path file = root_ / path;
  co_return Content{file, 0, static_cast<int64_t>(fs::file_size(file))};
}

Fd LocalFolder::open_parent(const std::string& path) const {
  Fd folder = open_file(root_, O_PATH | O_DIRECTORY);
  for (const std::string_view part : split(git::parent_of(path), '/')) {
    const std::string name{part};
    if (::mkdirat(folder.get(), name.c_str(), 0777) < 0 && errno != EEXIST)
      check(-1, "make a folder for ", quote(path));
    folder = Fd{
        check(::openat(folder.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
              "open the folder of ", quote(path))};
  }
  return folder;
}

Task<bool> LocalFolder::remove(std::string path) {
  const Fd parent = open_parent(path);
  std::error_code error;
  fs::remove(path_of(parent) / fs::path{path}.filename(), error);
  if (error && error != std::errc::directory_not_empty)
    throw Error::from_errno(error.value(), "remove " + quote(path));
  co_return !error;
}

void LocalFolder::write(Delivery& file) const {
  const Fd parent = open_parent(file.path);
  const fs::path target = path_of(parent) / fs::path{file.path}.filename();
  const fs::path draft = path_of(parent) / (".space-sync-" + to_hex(random_bytes(4)));
  const Defer remove_draft{[&] { ::unlink(draft.c_str()); }};
  const std::string action = "write " + quote(file.path);
  if (S_ISLNK(file.info.mode)) {
    check(::symlink(file.info.target.c_str(), draft.c_str()), action);
  } else {
    const Fd to{
        check(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file.info.mode & 0777),
              action)};
    file.content.read([&](std::string_view piece) { write_all(to.get(), piece); });
  }
  const std::string stamp = inspect(draft).value().stamp();
  const std::optional<FileInfo> present = inspect(target);
  if ((present ? present->stamp() : "") != file.replaced_stamp) return;
  check(::rename(draft.c_str(), target.c_str()), action);
  file.stamp = stamp;
}

Task<> LocalFolder::deliver(std::vector<Delivery>& files) {
  for (Delivery& file : files) {
    write(file);
    co_await yield();  // Lets a signal interrupt the sync.
  }
}

}  // namespace space::cli::sync
