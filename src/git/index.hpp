#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace space::git {

// Returns the paths in a repository's .git/index, in any of the formats of gitformat-index(5).
// Returns none if the bytes, which need not be trusted, are not an index.
std::vector<std::string> tracked_paths(std::string_view index);

}  // namespace space::git
