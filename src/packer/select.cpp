#include "packer/select.hpp"

#include <sys/stat.h>

#include <set>

#include "base/error.hpp"
#include "protocol/messages.hpp"
#include "tar/tar.hpp"

namespace space::packer {

namespace {

bool is_agent_folder(const fs::path& path) { return path == protocol::kAgentFolder; }

// The kernel's file systems are copied as empty folders.
bool is_entered(const fs::path& path) {
  return fs::is_directory(fs::symlink_status(path)) && !is_agent_folder(path) && path != "/proc" &&
         path != "/sys" && path != "/dev";
}

std::set<fs::path> children_of(const fs::path& folder) {
  std::error_code missing;
  return {fs::directory_iterator{folder, missing}, {}};
}

void find_folders_below(const fs::path& folder, std::vector<fs::path>& found) {
  found.push_back(folder);
  for (const fs::path& path : children_of(folder)) {
    if (is_entered(path)) find_folders_below(path, found);
  }
}

std::vector<fs::path> expand_pattern(const std::string& pattern) {
  std::vector<fs::path> found{"/"};
  for (const std::string_view part : split(pattern, '/')) {
    for (const fs::path& folder : std::exchange(found, {})) {
      if (std::error_code missing; fs::exists(folder / part, missing)) {
        found.push_back(part == "." ? folder : folder / part);
      } else if (part == "**") {
        find_folders_below(folder, found);
      } else {
        for (const fs::path& path : children_of(folder)) {
          if (tar::path_matches(part, path.filename().native())) found.push_back(path);
        }
      }
    }
  }
  return found;
}

// A file or folder that a source has matched.
struct Match {
  std::string source;
  fs::path path;

  std::string name() const { return tar::clean_name(path.native()); }
};

void add_folder(tar::Writer& out, const Match& match, const tar::CopyRules& rules,
                const fs::path& folder, const std::string& prefix) {
  for (const fs::path& path : children_of(folder)) {
    const std::string inner = cat(prefix, path.filename());
    const auto name = rules.name_of(match.source, match.name(), inner, true);
    if (name && !is_agent_folder(path)) out.add_from_disk(path, *name);
    if (is_entered(path)) add_folder(out, match, rules, path, inner + '/');
  }
}

}  // namespace

void select(const std::vector<std::string>& sources, const tar::CopyRules& rules) {
  std::vector<Match> matches;
  for (const std::string& source : sources) {
    const std::vector<fs::path> found = expand_pattern(source);
    if (found.empty() && source.find_first_of("*?[") == std::string::npos)
      throw Error(Code::not_found, "there is no ", quote(source), " to copy");
    for (const fs::path& path : found) matches.push_back({source, path});
  }
  tar::Writer out{STDOUT_FILENO};
  if (matches.size() != 1 || fs::is_directory(matches[0].path) || rules.keeps_parents)
    out.add(".", S_IFDIR | 0755);
  for (const Match& match : matches) {
    const fs::path path = fs::canonical(match.path);
    const bool is_folder = fs::is_directory(path);
    if (const auto name = rules.name_of(match.source, match.name(), "", is_folder))
      out.add_from_disk(path, *name);
    if (is_folder) add_folder(out, match, rules, path, "");
  }
  out.finish();
}

void select_whole(const std::string& source, const std::string& name) {
  if (std::error_code missing; !fs::exists(source, missing))
    throw Error(Code::not_found, "there is no ", quote(source), " to mount");
  const Match match{source, fs::canonical(source)};
  tar::Writer out{STDOUT_FILENO};
  out.add(".", S_IFDIR | 0755);
  out.add_from_disk(match.path, name);
  if (fs::is_directory(match.path)) add_folder(out, match, {}, match.path, name + '/');
  out.finish();
}

}  // namespace space::packer
