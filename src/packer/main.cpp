// space-packer moves files into and out of a guest during a template build. It is a static program
// that is copied into the guest, so it works even if the image has no tar or shell.
//
//   export                           Writes the whole root file system to stdout as a tar archive.
//   select PATTERN...                Writes the files that a COPY of PATTERNs takes, the same way.
//   place DEST OWNER MODE [NAME...]  Extracts the output of `select` from stdin to DEST. Each NAME
//                                    that is itself a tar archive is unpacked, as ADD does.
//   folder PATH OWNER                Creates a folder and its missing parents.
//
// In the output of `select`, a file is stored under its base name, and a folder's contents are
// stored without the folder itself. Unless the output is a single file, its first entry is ".".

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <set>
#include <span>

#include "base/error.hpp"
#include "guest/users.hpp"
#include "protocol/messages.hpp"
#include "tar/patterns.hpp"
#include "tar/tar.hpp"

namespace space::packer {

namespace {

using Arguments = std::span<const std::string>;

// Returns whether `path` is a symlink into the agent's folder, such as the agent adds at boot.
// Those must not end up in an image. See guest/image_additions.hpp.
bool is_link_into_agent_folder(const fs::path& path) {
  std::error_code not_a_link;
  return fs::read_symlink(path, not_a_link).native().starts_with(cat(protocol::kAgentFolder, '/'));
}

// Adds the contents of `folder` to the archive, without the agent's files. The mount points /proc,
// /sys and /dev are added as empty folders.
void pack_folder(tar::Writer& out, const fs::path& folder) {
  const std::string agent_folder = fs::path{protocol::kAgentFolder}.filename();
  const std::set<std::string> not_entered{"proc", "sys", "dev", agent_folder};
  const bool is_root = fs::equivalent(folder, "/");
  out.add_contents(folder, [&](const std::string& name) {
    const bool is_ours =
        (is_root && name == agent_folder) || is_link_into_agent_folder(folder / name);
    return std::pair{!is_ours, !is_root || !not_entered.contains(name)};
  });
}

std::vector<fs::path> expand_pattern(const std::string& pattern) {
  std::vector<fs::path> found{"/"};
  for (const std::string_view part : split(pattern, '/')) {
    std::error_code missing;
    for (const fs::path& folder : std::exchange(found, {})) {
      if (fs::exists(folder / part, missing)) {
        found.push_back(folder / part);
        continue;
      }
      for (const fs::path& path : std::set<fs::path>{fs::directory_iterator{folder, missing}, {}}) {
        if (tar::path_matches(part, path.filename().native())) found.push_back(path);
      }
    }
  }
  return found;
}

void select(Arguments patterns) {
  std::vector<fs::path> paths;
  for (const std::string& pattern : patterns) {
    const std::vector<fs::path> found = expand_pattern(pattern);
    if (found.empty() && pattern.find_first_of("*?[") == std::string::npos)
      throw Error(Code::not_found, "there is no ", quote(pattern), " to copy");
    paths.insert(paths.end(), found.begin(), found.end());
  }
  tar::Writer out{STDOUT_FILENO};
  if (paths.size() != 1 || fs::is_directory(paths[0])) out.add(".", S_IFDIR | 0755);
  for (const fs::path& path : paths) {
    if (fs::is_directory(path)) {
      pack_folder(out, path);
    } else {
      out.add_from_disk(fs::canonical(path), path.filename());
    }
  }
  out.finish();
}

// Creates `path` and its missing parents. Only the folders that it creates are given to `owner`.
void make_owned_folder(const fs::path& path, const ProcessUser& owner) {
  if (fs::is_directory(path)) return;
  make_owned_folder(path.parent_path(), owner);
  if (!path.has_filename()) return;
  check(::mkdir(path.c_str(), 0755), "create the folder ", path);
  check(::chown(path.c_str(), owner.uid, owner.gid), "set the owner of ", path);
}

// Extracts archive entries, applying the owner and mode that the build step asked for, if any.
class Placement {
 public:
  Placement(const std::string& owner, const std::string& mode) {
    if (!owner.empty()) owner_ = guest::find_user(owner).credentials;
    if (!mode.empty()) mode_ = std::stoi(mode, nullptr, 8);
  }

  void make(const fs::path& folder) const {
    make_owned_folder(folder, owner_.value_or(ProcessUser{}));
  }

  void put(tar::Reader& in, tar::Entry entry, const fs::path& folder,
           const std::string& name) const {
    if (name.empty()) return;
    make((folder / name).parent_path());
    archive_entry_copy_pathname(entry, (folder / name).c_str());
    if (const char* target = archive_entry_hardlink(entry))
      archive_entry_copy_hardlink(entry, (folder / target).c_str());
    if (owner_) {
      archive_entry_set_uid(entry, owner_->uid);
      archive_entry_set_gid(entry, owner_->gid);
    }
    if (mode_) archive_entry_set_perm(entry, *mode_);
    in.extract(entry, 0);
  }

  // If `file` is a tar archive, extracts it into `folder`, removes it and returns true. Otherwise
  // returns false.
  bool unpack(const fs::path& file, const fs::path& folder) const {
    const Fd source = open_file(file, O_RDONLY);
    std::optional<tar::Reader> in;
    tar::Entry entry = nullptr;
    try {
      entry = in.emplace(source.get()).next();
    } catch (const Error& error) {
      if (error.code() != Code::failed_precondition) throw;
    }
    if (entry == nullptr) return false;
    fs::remove(file);
    make(folder);
    while (entry != nullptr) {
      put(*in, entry, folder, tar::name_of(entry));
      entry = in->next();
    }
    return true;
  }

 private:
  std::optional<ProcessUser> owner_;
  std::optional<mode_t> mode_;
};

void place(const fs::path& destination, const Placement& placement, Arguments archives) {
  tar::Reader in{STDIN_FILENO};
  bool is_folder = !destination.has_filename() || fs::is_directory(destination);
  while (tar::Entry entry = in.next()) {
    const std::string name = tar::name_of(entry);
    is_folder |= name.empty();
    if (is_folder) placement.make(destination);
    const fs::path folder = is_folder ? destination : destination.parent_path();
    const std::string last = is_folder ? name : destination.filename().native();
    if (std::ranges::count(archives, name) == 0) {
      placement.put(in, entry, folder, last);
      continue;
    }
    // Write the archive under a temporary name, so that it cannot take the place of a file that it
    // contains and that has the archive's own name.
    const std::string temp_name = ".space-adding";
    placement.put(in, entry, folder, temp_name);
    if (!placement.unpack(folder / temp_name, destination))
      fs::rename(folder / temp_name, folder / last);
  }
}

void run(const std::string& command, Arguments arguments) {
  if (command == "select") return select(arguments);
  if (command == "place" && arguments.size() >= 3) {
    const fs::path home = arguments[1].empty() ? "/" : guest::find_user(arguments[1]).home;
    return place(home / arguments[0], {arguments[1], arguments[2]}, arguments.subspan(3));
  }
  if (command == "folder" && arguments.size() == 2)
    return Placement{arguments[1], ""}.make(arguments[0]);
  if (command != "export") throw Error(Code::invalid_argument, "this is a part of SPACE's builds");
  tar::Writer out{STDOUT_FILENO};
  pack_folder(out, "/");
  out.finish();
}

}  // namespace

}  // namespace space::packer

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> arguments(argv, argv + argc);
    space::packer::run(arguments.at(1), std::span{arguments}.subspan(2));
    return 0;
  } catch (...) {
    (void)std::fprintf(stderr, "%s\n", space::Error::from().what());
    return 1;
  }
}
