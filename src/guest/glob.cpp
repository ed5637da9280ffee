#include "guest/glob.hpp"

#include "base/text.hpp"
#include "base/wildcards.hpp"

namespace space::guest {
namespace {

bool name_matches(std::string_view pattern, std::string_view name) {
  return matches_wildcards(
      pattern, name, [](char c) { return c == '*'; },
      [](char want, char c) { return want == '?' || want == c; });
}

}  // namespace

bool glob_covers(std::string_view glob, std::string_view path) {
  std::vector<std::string_view> pattern = split(glob, '/');
  if (pattern.empty()) return false;
  if (pattern.size() == 1 && !glob.starts_with('/')) pattern.insert(pattern.begin(), "**");
  pattern.emplace_back("**");
  return matches_wildcards(
      pattern, split(path, '/'), [](std::string_view part) { return part == "**"; }, name_matches);
}

}  // namespace space::guest
