#include "guest/entries.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "guest/users.hpp"

namespace space::guest {

using protocol::entry_for;
using protocol::FileEntry;

namespace {

// Returns nullopt if the file was just removed, or its folder has read but not execute permission.
// For the listing's `root`, the latter must not pass for an empty folder, so it throws.
std::optional<FileEntry> entry_if_visible(const fs::path& path, const fs::path& root) {
  try {
    return entry_for(path);
  } catch (const Error&) {
    entry_for(root / ".");
    return std::nullopt;
  }
}

}  // namespace

std::vector<protocol::Attribute> attributes_of(const fs::path& path) {
  std::string names(8 * kKiB, '\0');
  const ssize_t size = ::listxattr(path.c_str(), names.data(), names.size());

  names.resize(std::max<ssize_t>(size, 0));
  std::vector<protocol::Attribute> attributes;
  for (const std::string_view name : split(names, '\0')) {
    if (!name.starts_with(protocol::kAttributePrefix)) continue;
    std::string value(4 * kKiB, '\0');
    value.resize(std::max<ssize_t>(
        ::getxattr(path.c_str(), cat(name).c_str(), value.data(), value.size()), 0));
    attributes.push_back({cat(name.substr(protocol::kAttributePrefix.size())), value});
  }
  return attributes;
}

void add_details(std::span<FileEntry> entries) {
  // Neighbouring entries usually have the same owner, so reuse the previous entry's names.
  const FileEntry* last = nullptr;
  for (FileEntry& entry : entries) {
    entry.owner = last != nullptr && last->uid == entry.uid ? last->owner : name_of_user(entry.uid);
    entry.group =
        last != nullptr && last->gid == entry.gid ? last->group : name_of_group(entry.gid);
    entry.real_mode = entry.mode;
    if (entry.link_target) {
      std::error_code nowhere;
      struct stat info{};
      entry.real_mode = ::stat(entry.path.c_str(), &info) == 0 ? info.st_mode : 0;
      entry.real_path = fs::canonical(entry.path, nowhere);
    }
    if (S_ISREG(entry.real_mode)) entry.attributes = attributes_of(entry.path);
    last = &entry;
  }
}

void replace_attributes(const fs::path& path, const std::vector<protocol::Attribute>& attributes) {
  for (const protocol::Attribute& old : attributes_of(path))
    ::removexattr(path.c_str(), cat(protocol::kAttributePrefix, old.name).c_str());
  for (const auto& [name, value] : attributes) {
    const std::string full = cat(protocol::kAttributePrefix, name);
    check(::setxattr(path.c_str(), full.c_str(), value.data(), value.size(), 0),
          "set the metadata of ", path);
  }
}

std::vector<FileEntry> list_folder(const fs::path& root, uint32_t depth) {
  std::vector<FileEntry> entries;
  std::vector<std::pair<fs::path, uint32_t>> folders{{root, 1}};
  while (!folders.empty()) {
    const auto [folder, level] = std::move(folders.back());
    folders.pop_back();
    std::error_code error;
    for (fs::directory_iterator item{folder, error}; item != fs::directory_iterator{};
         item.increment(error)) {
      if (entries.size() == protocol::kMaxListed) {
        throw Error(Code::invalid_argument, root, " has more than ", entries.size(),
                    " entries at that depth: list less of it")
            .with_errno(EINVAL);
      }
      std::optional<FileEntry> entry = entry_if_visible(item->path(), root);
      if (!entry) continue;
      entries.push_back(std::move(*entry));
      if (S_ISDIR(entries.back().mode) && level < depth)
        folders.emplace_back(item->path(), level + 1);
    }
    // Only an unreadable root is an error. An unreadable subfolder is listed without its contents.
    if (error && folder == root) throw Error::from_errno(error.value(), cat("list ", root));
  }
  return entries;
}

std::pair<std::vector<FileEntry>, uint64_t> list_page(const fs::path& folder,
                                                      protocol::ListPage page) {
  constexpr size_t kMaxNames = 1'000'000;
  // Reading a folder gives each name with its type, so only the page's entries need a stat.
  std::vector<std::pair<bool, std::string>> names;
  std::error_code error;
  for (fs::directory_iterator item{folder, error}; item != fs::directory_iterator{};
       item.increment(error)) {
    if (names.size() == kMaxNames)
      throw Error(Code::invalid_argument, folder, " has more than ", kMaxNames, " entries")
          .with_errno(EINVAL);
    std::error_code vanished;
    const bool is_folder = !item->is_symlink(vanished) && item->is_directory(vanished);
    names.emplace_back(!is_folder, item->path().filename());
  }
  if (error) throw Error::from_errno(error.value(), cat("list ", folder));
  std::ranges::sort(names);
  std::vector<FileEntry> entries;
  const size_t end = std::min(names.size(), size_t{page.offset} + page.limit);
  for (size_t at = page.offset; at < end; ++at) {
    if (auto entry = entry_if_visible(folder / names[at].second, folder)) entries.push_back(*entry);
  }
  return {std::move(entries), names.size()};
}

}  // namespace space::guest
