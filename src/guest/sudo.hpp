// A substitute for sudo, for images that have none. It accepts the real sudo's common options, and
// has one rule: root and the template's user may run anything without a password.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "protocol/messages.hpp"

namespace space::guest {

// The sudoers file that names the permitted user. The real sudo and the substitute both read it.
inline std::string sudoers_path() { return protocol::agent_file("sudoers"); }
// Returns the content of the sudoers file that lets `user` run anything.
std::string sudoers_for(uid_t user);

// The entry point of the substitute, which must run with root as its effective user. It execs the
// command, so it returns only when it runs none, as with -l or -v.
int sudo_main(std::vector<std::string> arguments);

}  // namespace space::guest
