// Whether something may leave a sandbox, as pure functions.
#pragma once

#include "model/network_policy.hpp"

namespace space {

// What the platform keeps closed, whatever a policy says.
struct PlatformPolicy {
  std::vector<IpNetwork> opened;  // Private ranges that the operator has opened.
  std::vector<IpNetwork> node;  // This host's addresses. Only its own entry in `opened` opens one.
  std::vector<int64_t> api_ports;  // Closed on those even then.
};

// One TCP connection, or one request on it.
struct Flow {
  IpNetwork address;
  int64_t port = 0;
  std::vector<std::string> resolved;  // The names for which our DNS gave the guest this address.
  // Its SNI or Host. Empty if its protocol has a place for one, and that names no host.
  std::optional<std::string> name;
};

struct EgressDecision {
  bool allowed = false;
  std::string rule;      // That decided it.
  bool by_name = false;  // It is allowed only as long as it keeps to its name.
  std::string remedy;    // The entry of egress.allow that would allow it, if one would.
};

struct EgressRules {
  NetworkPolicy policy;
  std::vector<Destination> firewall;  // The operator's denies.

  EgressDecision decide(const PlatformPolicy& platform, const Flow& flow) const;
  // Whether a name may be looked up, and whether an answer may hold an address or lead to an alias.
  EgressDecision decide_lookup(const std::string& name) const;
  std::optional<EgressDecision> denial(const PlatformPolicy& platform, const IpNetwork& address,
                                       int64_t port) const;
  std::optional<EgressDecision> denial(const std::string& name) const;

  bool denies_names() const;
  bool intercepts(const Flow& flow) const;
};

}  // namespace space
