// A stand-in for sudo, for the images that have none. It takes the real one's usual options, and
// has one rule: root and the template's user may run anything, with no password.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "protocol/messages.hpp"

namespace space::guest {

// That rule, in the real sudo's syntax. Both it and the stand-in read it from here.
inline std::string sudoers_path() { return protocol::agent_file("sudoers"); }
std::string sudoers_for(uid_t user);

// The command itself, which is setuid root. Returns only if it runs nothing.
int sudo_main(std::vector<std::string> arguments);

}  // namespace space::guest
