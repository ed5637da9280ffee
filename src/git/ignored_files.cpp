#include "git/ignored_files.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <climits>
#include <ranges>

#include "base/error.hpp"
#include "tar/patterns.hpp"

namespace space::git {
namespace {

// Some file systems ignore case, and there ".GIT/hooks" would be the repository's hooks.
bool is_in_repository_folder(std::string_view path) {
  return std::ranges::any_of(split(path, '/'), [](std::string_view name) {
    return name.size() == 4 && to_lower(name) == ".git";
  });
}

}  // namespace

std::string_view parent_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string path_in(std::string_view folder, std::string_view name) {
  return cat(folder, folder.empty() ? "" : "/", name);
}

bool stays_inside(std::string_view path) {
  const std::string whole = cat('/', path, '/');
  return path.size() < PATH_MAX && path.find('\0') == std::string_view::npos &&
         std::ranges::none_of(
             std::array{"//", "/./", "/../"},
             [&](const char* part) { return whole.find(part) != std::string::npos; });
}

void IgnoredFiles::add_rules(const std::string& folder, std::string_view text) {
  rules_bytes_ += text.size();
  if (rules_bytes_ > kMaxRulesBytes)
    throw Error(Code::too_large, "the .gitignore files have more than ", kMaxRulesBytes / kMiB,
                " MiB together");
  for (std::string_view line : split(without_bom(text), '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    while (line.ends_with(' ') && !line.ends_with("\\ ")) line.remove_suffix(1);
    if (line.starts_with('#') || line.size() >= PATH_MAX) continue;
    Rule rule{.is_exception = line.starts_with('!'), .is_for_folders = line.ends_with('/')};
    if (rule.is_exception) line.remove_prefix(1);
    if (rule.is_for_folders) line.remove_suffix(1);
    if (line.empty()) continue;
    rule.is_anchored = line.find('/') != std::string_view::npos;
    // "a/**" matches what is in the folder, but not the folder itself.
    rule.pattern = cat(line, line.ends_with("/**") ? "/*" : "");
    rules_[folder].push_back(std::move(rule));
  }
}

bool IgnoredFiles::covers(std::string_view path, bool is_folder) {
  if (is_in_repository_folder(path)) return true;
  if (rules_.empty()) return false;
  if (is_folder) {
    const std::string prefix = cat(path, '/');
    const auto first = tracked_.lower_bound(prefix);
    return (first == tracked_.end() || !first->starts_with(prefix)) && is_folder_excluded(path);
  }
  return !tracked_.contains(path) &&
         (is_folder_excluded(parent_of(path)) || is_excluded(path, false));
}

// No rule can bring back what is in an excluded folder.
bool IgnoredFiles::is_folder_excluded(std::string_view folder) {
  if (folder != last_folder_.first) {
    std::string_view above = folder;
    while (!above.empty() && !is_excluded(above, true)) above = parent_of(above);
    last_folder_ = {std::string{folder}, !above.empty()};
  }
  return last_folder_.second;
}

void IgnoredFiles::check_deadline() const {
  if (deadline_ != Time::max() && now() > deadline_)
    throw Error(Code::too_large, "the .gitignore files take too long to apply");
}

// The nearest .gitignore with a matching rule decides, and in it the last such rule.
bool IgnoredFiles::is_excluded(std::string_view path, bool is_folder) const {
  check_deadline();
  const std::string name{path.substr(path.rfind('/') + 1)};
  for (std::string_view folder = path; !folder.empty();) {
    folder = parent_of(folder);
    const auto found = rules_.find(folder);
    if (found == rules_.end()) continue;
    for (const Rule& rule : std::views::reverse(found->second)) {
      check_deadline();
      if (rule.is_for_folders && !is_folder) continue;
      if (rule.is_anchored ? tar::path_matches(rule.pattern, path.substr(folder.size()))
                           : ::fnmatch(rule.pattern.c_str(), name.c_str(), 0) == 0)
        return !rule.is_exception;
    }
  }
  return false;
}

}  // namespace space::git
