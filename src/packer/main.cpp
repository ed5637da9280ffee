// space-packer: moves files in and out of a guest during a build, whatever its image lacks.
//
//   export                            the whole root, as tar on standard output
//   select PATTERN...                 what COPY takes from those paths, likewise
//   place DEST OWNER MODE [NAME...]   puts such an archive in place; NAMEs that are tar, unpacked
//   folder PATH OWNER                 makes it, with its parents
//
// A selection holds a file under its own name, and a folder's contents with no folder around them.
// Unless it is one file, it begins with the entry ".".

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

// See guest/image_additions.hpp.
bool is_link_into_agent_folder(const fs::path& path) {
  std::error_code not_a_link;
  return fs::read_symlink(path, not_a_link).native().starts_with(cat(protocol::kAgentFolder, '/'));
}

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

void make_owned_folder(const fs::path& path, const ProcessUser& owner) {
  if (fs::is_directory(path)) return;
  make_owned_folder(path.parent_path(), owner);
  if (!path.has_filename()) return;
  check(::mkdir(path.c_str(), 0755), "create the folder ", path);
  check(::chown(path.c_str(), owner.uid, owner.gid), "set the owner of ", path);
}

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

  // Replaces a file with its contents in `folder`, if it is a tar archive.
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
    // Under another name, so that an archive does not displace a file of its own.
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
