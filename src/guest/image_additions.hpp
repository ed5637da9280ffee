// The files that the agent adds to every image at boot, so that it behaves as users expect. Each is
// a symlink. Most point into the agent's folder, so their content always comes from the running
// agent's version, and template builds leave those out of the image.
#pragma once

#include <functional>

#include "base/files.hpp"
#include "protocol/messages.hpp"

namespace space::guest {

// The environment variable that holds a copy of a command's PATH, if that is not the standard one.
// In a login shell, Debian's and Alpine's /etc/profile overwrite PATH, so a script in
// /etc/profile.d restores it from this variable.
constexpr const char* kLoginPathVariable = "SPACE_LOGIN_PATH";

// Adds the script that restores PATH, adds /etc/mtab, lets the template's user run sudo without a
// password, and provides a `sudo` if the image has none. A step that fails, for example on a full
// disk, is logged and skipped.
void add_to_image(const protocol::Identity& identity);

// Creates the symlink `link`, and its folder if needed. An existing file at `link` is left alone.
void link_into_image(const fs::path& target, const fs::path& link);
// Only logs a failure, since a sandbox with a full disk must still start.
void attempt_addition(const std::function<void()>& addition);

}  // namespace space::guest
