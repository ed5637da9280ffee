#pragma once

#include <cstddef>
#include <optional>
#include <utility>

namespace space {

// Whether `text` matches `pattern`, where a wildcard stands for any run of elements. Backtracks
// only to the latest wildcard, which is enough, and keeps the time quadratic at worst.
template <class Sequence, class IsWildcard, class Fits>
bool matches_wildcards(const Sequence& pattern, const Sequence& text, const IsWildcard& is_wildcard,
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

}  // namespace space
