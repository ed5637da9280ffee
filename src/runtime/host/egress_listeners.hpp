#pragma once

#include "runtime/host/sandbox_netns.hpp"

namespace space::runtime {

// Listening sockets inside a sandbox's network namespace, which are handed to the gateway. All
// traffic that leaves the sandbox goes through them.
struct EgressListeners {
  // The local address of each accepted connection is the destination that the guest asked for.
  Fd tcp;
  Fd dns;  // UDP.
};

// Opens the listeners in the sandbox's network namespace. Blocks.
EgressListeners open_egress_listeners(const SandboxNetns& netns);
// Answers the guest's pings with an ICMP "prohibited" error, so that they fail at once. Blocks.
void refuse_pings(const SandboxNetns& netns);
// Diverts the guest's outgoing TCP connections to the `tcp` listener. Until this is called, and
// whenever there is no listener, those connections are refused. Blocks.
void divert_tcp_to_gateway(const SandboxNetns& netns);

}  // namespace space::runtime
