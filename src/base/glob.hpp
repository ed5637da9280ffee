// Matches file names and paths against glob patterns. This does not use fnmatch(3), which lacks
// `**` and would link the C library's locale support into the static guest agent.
#pragma once

#include <string_view>

namespace space {

// Returns whether one file name matches `pattern`, in which `?` stands for any byte and `*` for any
// run of bytes. Every other character, including `[` and the backslash, stands for itself.
bool glob_matches_name(std::string_view pattern, std::string_view name);

using NameMatcher = bool (*)(std::string_view pattern, std::string_view name);

// Returns whether the whole of `path` matches `pattern`. Both are split at slashes, and empty
// components are ignored. The component `**` stands for any number of path components, even none.
// Every other component of the pattern is compared with one name by `matches_name`.
bool glob_matches_path(std::string_view pattern, std::string_view path,
                       NameMatcher matches_name = glob_matches_name);

}  // namespace space
