#pragma once

#include "base/socket.hpp"
#include "protocol/messages.hpp"

namespace space::protocol {

// Sets up this thread's network namespace as a guest's. A VM's agent does it; for gVisor, the host.
inline void configure_guest_network() {
  configure_interface("lo");
  configure_interface("eth0", kGuestIp, kLinkPrefixBits);
  add_default_route(kHostIp);
}

}  // namespace space::protocol
