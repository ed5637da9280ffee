// Decides whether a connection or a DNS lookup may leave a sandbox. These are pure functions.
#pragma once

#include "model/network_policy.hpp"

namespace space {

// Settings for the addresses that the platform blocks, whatever a sandbox's policy says.
struct PlatformPolicy {
  // Private ranges that the operator allows (--egress-allow-private).
  std::vector<IpNetwork> opened;
  // This host's addresses. One is reachable only if `opened` lists exactly that address.
  std::vector<IpNetwork> node;
  // Ports that stay blocked on this host's addresses, even on opened ones.
  std::vector<int64_t> api_ports;
};

// One outgoing TCP connection, or one HTTP request on such a connection.
struct Flow {
  IpNetwork address;
  int64_t port = 0;
  // The names that our DNS server has resolved to `address` for this guest.
  std::vector<std::string> resolved;
  // The TLS SNI or the HTTP Host. An empty string if the traffic is TLS or HTTP but names no host,
  // and nullopt if no name is known.
  std::optional<std::string> name;
};

struct EgressDecision {
  bool allowed = false;
  std::string rule;  // Describes the rule that decided.
  // A domain rule allowed the flow, so its SNI or Host must keep matching that domain.
  bool by_name = false;
  // For a denial, the entry of egress.allow that would allow the flow, if there is one.
  std::string remedy;
};

// All the rules that apply to one sandbox. A rule that denies always wins over a rule that allows.
struct EgressRules {
  NetworkPolicy policy;
  std::vector<Destination> firewall;  // The destinations that the operator has blocked.

  EgressDecision decide(const PlatformPolicy& platform, const Flow& flow) const;
  // Decides whether the guest may look up `name` in DNS.
  EgressDecision decide_lookup(const std::string& name) const;
  // These return the rule that explicitly blocks an address or a name, or nullopt. The policy's
  // default action plays no part. DNS uses them to check the addresses and aliases in an answer.
  std::optional<EgressDecision> denial(const PlatformPolicy& platform, const IpNetwork& address,
                                       int64_t port) const;
  std::optional<EgressDecision> denial(const std::string& name) const;

  // Returns the rule that blocks everything that an entry of the allowlist names, if there is one.
  std::optional<EgressDecision> denial(const PlatformPolicy& platform,
                                       const Destination& allowed) const;

  // Returns whether a flow that is denied might be allowed, had the guest looked its name up.
  bool lacks_lookup(const PlatformPolicy& platform, const Flow& flow) const;
  // Returns whether any deny rule names a domain.
  bool denies_names() const;
  // Returns whether the gateway should decrypt the flow's TLS.
  bool intercepts(const Flow& flow) const;
};

}  // namespace space
