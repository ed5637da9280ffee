// The sandbox's resolver. Nothing that a guest sends is passed on: for a name that is allowed, we
// ask a question of our own, and answer with its addresses alone.
#pragma once

#include "gateway/sandbox_egress.hpp"

namespace space::gateway {

// `socket` is bound to port 53 of every address. Runs until it is cancelled.
Task<> serve_dns_over_udp(SandboxEgress& egress, Stream socket);
Task<> serve_dns_over_tcp(SandboxEgress& egress, Stream& guest);

}  // namespace space::gateway
