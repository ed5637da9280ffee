#pragma once

#include "runtime/host/sandbox_netns.hpp"

namespace space::runtime {

// Sockets inside a link's namespace, for the gateway. Whoever holds them is the guest's only way
// out.
struct EgressListeners {
  Fd tcp;  // Its connections have the address that the guest asked for as their own.
  Fd dns;  // UDP.
};

// All three block.
EgressListeners open_egress_listeners(const SandboxNetns& netns);
void refuse_pings(const SandboxNetns& netns);
// Leads all of the guest's TCP to that listener. Otherwise, or with no listener, it meets a closed
// port.
void steer(const SandboxNetns& netns);

}  // namespace space::runtime
