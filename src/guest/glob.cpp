#include "guest/glob.hpp"

#include "base/text.hpp"

namespace space::guest {
namespace {

// Backtracks only to the latest wildcard, which is enough, and keeps the time quadratic at worst.
template <class Sequence, class IsWildcard, class Fits>
bool matches(const Sequence& pattern, const Sequence& text, const IsWildcard& is_wildcard,
             const Fits& fits) {
  size_t at = 0;
  std::optional<std::pair<size_t, size_t>> retry;
  for (size_t taken = 0; taken < text.size();) {
    if (at < pattern.size() && is_wildcard(pattern[at])) {
      retry = {++at, taken};
    } else if (at < pattern.size() && fits(pattern[at], text[taken])) {
      ++at;
      ++taken;
    } else if (retry) {
      at = retry->first;
      taken = ++retry->second;
    } else {
      return false;
    }
  }
  while (at < pattern.size() && is_wildcard(pattern[at])) ++at;
  return at == pattern.size();
}

bool name_matches(std::string_view pattern, std::string_view name) {
  return matches(
      pattern, name, [](char c) { return c == '*'; },
      [](char want, char c) { return want == '?' || want == c; });
}

}  // namespace

bool glob_covers(std::string_view glob, std::string_view path) {
  std::vector<std::string_view> pattern = split(glob, '/');
  if (pattern.empty()) return false;
  if (pattern.size() == 1 && !glob.starts_with('/')) pattern.insert(pattern.begin(), "**");
  pattern.emplace_back("**");
  return matches(
      pattern, split(path, '/'), [](std::string_view part) { return part == "**"; }, name_matches);
}

}  // namespace space::guest
