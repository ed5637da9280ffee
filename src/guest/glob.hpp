#pragma once

#include <string_view>

namespace space::guest {

// Returns whether `glob` matches the relative `path` or one of its parent folders, as in a
// .gitignore: `?` and `*` stay within a name, `**` spans folders, and a single name with no leading
// slash matches at any depth.
bool glob_covers(std::string_view glob, std::string_view path);

}  // namespace space::guest
