#pragma once

#include <string_view>

namespace space::guest {

// Whether a glob names a relative path or a folder above it, as in a .gitignore: `?` and `*` stay
// within a name, `**` spans folders, and a glob with no slash matches at any depth. Not fnmatch,
// which lacks `**` and would bring the C library's locales into the agent.
bool glob_covers(std::string_view glob, std::string_view path);

}  // namespace space::guest
