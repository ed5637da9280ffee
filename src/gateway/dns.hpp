// The DNS resolver for sandboxes. A guest's query is never forwarded. For an allowed name, the
// gateway sends a query of its own, and replies with only that name's records from the answer.
#pragma once

#include "gateway/dns_message.hpp"
#include "gateway/sandbox_egress.hpp"

namespace space::gateway {

// Serves queries until cancelled. `socket` must be bound to port 53 of every address.
Task<> serve_dns_over_udp(SandboxEgress& egress, Stream socket);
Task<> serve_dns_over_tcp(SandboxEgress& egress, Stream& guest);

// Looks a name up as if the guest had asked, and returns its addresses.
Task<std::vector<IpNetwork>> look_up(SandboxEgress& egress, std::string name);
// Looks up the domains that the policy allows one by one, unless that was done a moment ago.
Task<> look_up_allowed_names(SandboxEgress& egress);

// Asks the name server at the other end of a TCP connection.
Task<DnsMessage> query_over_tcp(Stream& server, DnsMessage question);

}  // namespace space::gateway
