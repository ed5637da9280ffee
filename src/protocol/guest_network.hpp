#pragma once

#include "base/socket.hpp"
#include "protocol/messages.hpp"

namespace space::protocol {

// Gives the calling thread's network namespace the guest's address and default route. In a VM the
// agent calls this. For gVisor the host calls it, and runsc copies the configuration.
inline void configure_guest_network() {
  configure_interface("lo");
  configure_interface("eth0", kGuestIp, kLinkPrefixBits);
  add_default_route(kHostIp);
}

}  // namespace space::protocol
