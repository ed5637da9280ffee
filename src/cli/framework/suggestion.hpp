#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace space::cli {

// Returns "; did you mean 'WORD'?" for the end of an error message, if `typed` looks like a typo of
// a word in `known`. Otherwise returns an empty string.
std::string suggestion(std::string_view typed, const std::vector<std::string>& known);

}  // namespace space::cli
