// What the agent adds to any image, so that it behaves as users expect. Each addition is a link.
// Those into the agent's own folder follow the agent's version, and builds leave them out.
#pragma once

#include "protocol/messages.hpp"

namespace space::guest {

// Holds a copy of a command's PATH, unless that is the standard one. Debian's and Alpine's
// /etc/profile replace PATH, so a script in /etc/profile.d puts it back from this.
constexpr const char* kLoginPathVariable = "SPACE_LOGIN_PATH";

// Adds that script and /etc/mtab, lets the template's user run sudo with no password, and provides
// a `sudo` if the image has none. Whatever cannot be added, as on a full disk, is left out.
void add_to_image(const protocol::Identity& identity);

}  // namespace space::guest
