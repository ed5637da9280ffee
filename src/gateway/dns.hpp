// The DNS resolver for sandboxes. A guest's query is never forwarded. For an IPv4 lookup of an
// allowed name, the gateway sends a query of its own and replies with only the addresses from the
// answer. No other type of query gets any records.
#pragma once

#include "gateway/dns_message.hpp"
#include "gateway/sandbox_egress.hpp"

namespace space::gateway {

// Serves queries until cancelled. `socket` must be bound to port 53 of every address.
Task<> serve_dns_over_udp(SandboxEgress& egress, Stream socket);
Task<> serve_dns_over_tcp(SandboxEgress& egress, Stream& guest);

// Asks the name server at the other end of a TCP connection.
Task<DnsMessage> query_over_tcp(Stream& server, DnsMessage question);

}  // namespace space::gateway
