#include "tar/patterns.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/glob.hpp"
#include "tar/tar.hpp"

namespace space::tar {

bool path_matches(std::string_view pattern, std::string_view path) {
  // Docker's patterns have character classes and escapes, so names are compared by fnmatch(3).
  return glob_matches_path(pattern, path, [](std::string_view part, std::string_view name) {
    return part == name || ::fnmatch(cat(part).c_str(), cat(name).c_str(), 0) == 0;
  });
}

DockerIgnore::DockerIgnore(std::string_view text) {
  if (text.find('\0') != std::string::npos)
    throw Error(Code::invalid_argument,
                ".dockerignore holds NUL bytes, as UTF-16 does: save it as UTF-8");
  text = without_bom(text);
  for (std::string_view line : split(text, text.find('\n') == std::string::npos ? '\r' : '\n')) {
    if (line.starts_with('#')) continue;
    line = trim(line);
    const bool is_exception = line.starts_with('!');
    std::string pattern =
        (fs::path{"/"} / trim(line.substr(is_exception ? 1 : 0))).lexically_normal();
    // In Docker, `**.pem` matches in every folder, so rewrite it as `**/*.pem`.
    for (size_t at = 0; (at = pattern.find("/**", at)) != std::string::npos; at += 3) {
      if (at + 3 < pattern.size() && pattern[at + 3] != '/' && pattern[at + 3] != '*')
        pattern.insert(at + 3, "/*");
    }
    if (pattern != "/") rules_.push_back({pattern + "/**", is_exception});
  }
}

bool DockerIgnore::covers(const std::string& path) const {
  bool covered = false;
  for (const Rule& rule : rules_) {
    if (path_matches(rule.pattern, path)) covered = !rule.is_exception;
  }
  return covered;
}

bool DockerIgnore::has_exceptions() const {
  return std::ranges::any_of(rules_, &Rule::is_exception);
}

std::optional<std::string> CopyRules::name_of(std::string_view source, const std::string& match,
                                              const std::string& inner, bool is_folder) const {
  const std::string own_name = is_folder ? inner : fs::path{match}.filename().native();
  std::string name = own_name;
  if (keeps_parents) {
    // The folders before a "/./" in the source are not kept.
    const size_t pivot = source.find("/./");
    const size_t dropped = pivot == std::string_view::npos
                               ? 0
                               : split(clean_name(source.substr(0, pivot)), '/').size();
    const std::vector<std::string_view> parts = split(match, '/');
    const auto kept = parts.begin() + static_cast<ptrdiff_t>(std::min(dropped, parts.size()));
    name = clean_name(cat(join({kept, parts.end()}, "/"), '/', inner));
  }
  if (name.empty() || excludes.covers(name) || excludes.covers(own_name)) return std::nullopt;
  return name;
}

}  // namespace space::tar
