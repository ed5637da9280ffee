#include "base/glob.hpp"

#include <optional>
#include <utility>

#include "base/text.hpp"

namespace space {
namespace {

// Returns whether `text` matches `pattern`, in which a wildcard stands for any run of elements.
// After a mismatch it is enough to backtrack to the latest wildcard, so the worst case is
// quadratic.
template <class Sequence, class IsWildcard, class Matches>
bool matches_wildcards(const Sequence& pattern, const Sequence& text, const IsWildcard& is_wildcard,
                       const Matches& matches) {
  size_t at = 0;
  std::optional<std::pair<size_t, size_t>> retry;
  for (size_t taken = 0; taken < text.size();) {
    if (at < pattern.size() && is_wildcard(pattern[at])) {
      retry = {++at, taken};
    } else if (at < pattern.size() && matches(pattern[at], text[taken])) {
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

}  // namespace

bool glob_matches_name(std::string_view pattern, std::string_view name) {
  return matches_wildcards(
      pattern, name, [](char c) { return c == '*'; },
      [](char wanted, char c) { return wanted == '?' || wanted == c; });
}

bool glob_matches_path(std::string_view pattern, std::string_view path, NameMatcher matches_name) {
  return matches_wildcards(
      split(pattern, '/'), split(path, '/'), [](std::string_view part) { return part == "**"; },
      matches_name);
}

}  // namespace space
