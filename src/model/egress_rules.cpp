#include "model/egress_rules.hpp"

#include "model/private_addresses.hpp"

namespace space {
namespace {

std::vector<IpNetwork> ranges(std::initializer_list<const char*> texts) {
  std::vector<IpNetwork> networks;
  for (const char* text : texts) networks.push_back(IpNetwork::parse(text).value());
  return networks;
}

// "This network", loopback, link-local (which has the clouds' metadata services), multicast and
// reserved addresses, and all of IPv6.
const std::vector<IpNetwork> kAlwaysBlocked =
    ranges({"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/0"});

bool within(const std::vector<IpNetwork>& networks, const IpNetwork& address) {
  return std::ranges::any_of(networks,
                             [&](const IpNetwork& network) { return network.contains(address); });
}

template <class Target>
std::optional<EgressDecision> first_match(const std::vector<Destination>& list,
                                          const Target& target, bool allows, const char* owner) {
  for (const Destination& destination : list) {
    if (destination.matches(target))
      return EgressDecision{allows, cat(owner, ' ', to_text(destination.document())),
                            allows && destination.is_name()};
  }
  return std::nullopt;
}

template <class Target>
std::optional<EgressDecision> explicit_denial(const EgressRules& rules, const Target& target) {
  const auto decision = first_match(rules.firewall, target, false, "firewall");
  return decision ? decision : first_match(rules.policy.deny, target, false, "deny");
}

}  // namespace

std::optional<EgressDecision> EgressRules::denial(const PlatformPolicy& platform,
                                                  const IpNetwork& address, int64_t port) const {
  if (within(kAlwaysBlocked, address)) return EgressDecision{false, "platform: a local address"};
  if (within(platform.node, address) && (std::ranges::count(platform.opened, address) == 0 ||
                                         std::ranges::count(platform.api_ports, port) > 0)) {
    return EgressDecision{false, "platform: this node"};
  }
  if (is_private_ipv4(address) && !within(platform.opened, address))
    return EgressDecision{false,
                          "platform: a private address, which only --egress-allow-private opens"};
  return explicit_denial(*this, address);
}

std::optional<EgressDecision> EgressRules::denial(const std::string& name) const {
  return explicit_denial(*this, name);
}

std::optional<EgressDecision> EgressRules::denial(const PlatformPolicy& platform,
                                                  const Destination& allowed) const {
  return allowed.is_name() ? denial(allowed.name) : denial(platform, allowed.network, 0);
}

EgressDecision EgressRules::decide_lookup(const std::string& name) const {
  if (auto decision = denial(name)) return *decision;
  if (auto decision = first_match(policy.allow, name, true, "allow")) return *decision;
  if (policy.allows_by_default) return {true, "default_action"};
  return {false, "default_action", false, to_text(json::object{{"domain", name}})};
}

EgressDecision EgressRules::decide(const PlatformPolicy& platform, const Flow& flow) const {
  if (auto decision = denial(platform, flow.address, flow.port)) return *decision;
  if (auto decision = flow.name ? denial(*flow.name) : std::nullopt) return *decision;
  if (auto decision = first_match(policy.allow, flow.address, true, "allow")) return *decision;
  if (policy.allows_by_default) return {true, "default_action"};
  for (const std::string& name : flow.resolved) {
    if (flow.name && flow.name != name) continue;
    if (EgressDecision decision = decide_lookup(name); decision.allowed) return decision;
  }
  if (flow.name.value_or("").empty())
    return {false, "default_action", false, to_text(json::object{{"ip", flow.address.address()}})};
  EgressDecision decision = decide_lookup(*flow.name);
  return decision.allowed
             ? EgressDecision{false, "DNS has not given the sandbox this address for that name"}
             : decision;
}

bool EgressRules::lacks_lookup(const PlatformPolicy& platform, const Flow& flow) const {
  return !decide(platform, flow).allowed && !denial(platform, flow.address, flow.port) &&
         (!flow.name || decide_lookup(*flow.name).allowed);
}

bool EgressRules::denies_names() const {
  return std::ranges::any_of(firewall, &Destination::is_name) ||
         std::ranges::any_of(policy.deny, &Destination::is_name);
}

bool EgressRules::intercepts(const Flow& flow) const {
  const bool is_resolved = flow.name && std::ranges::count(flow.resolved, *flow.name) > 0;
  if (policy.interception == Interception::credential_hosts &&
      std::ranges::count(policy.credential_rules, flow.name, &CredentialRule::host) == 0)
    return false;
  return policy.intercepts() &&
         std::ranges::none_of(policy.exemptions, [&](const Destination& exemption) {
           return exemption.port.value_or(flow.port) == flow.port &&
                  (exemption.matches(flow.address) ||
                   (is_resolved && exemption.matches(*flow.name)));
         });
}

}  // namespace space
