#pragma once

#include <string>

namespace space::guest {

// Why gVisor might not restore this guest from a snapshot taken now, or nothing.
//
// A restore brings back only the first network namespace. If another has a TCP connection, even one
// that was closed in the last minute, the restore waits for it for ever. The guest cannot list such
// connections, so any traffic in such a namespace counts. One without any, as browsers make to cut
// their renderers off, does no harm.
std::string find_restore_obstacle();

}  // namespace space::guest
