#pragma once

#include <string>

namespace space::guest {

// Returns why gVisor might fail to restore a snapshot of this guest taken now, or "" if there is no
// known reason.
//
// gVisor restores only the guest's first network namespace. If another namespace has a TCP
// connection, even one that was closed in the last minute, the restore hangs. The guest cannot list
// those connections, so any traffic in such a namespace is reported. A namespace with no traffic,
// such as one that a browser creates to isolate its renderers, is harmless.
std::string find_restore_obstacle();

}  // namespace space::guest
