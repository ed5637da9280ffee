#include "model/egress_rules.hpp"

namespace space {
namespace {

std::vector<Network> ranges(std::initializer_list<const char*> texts) {
  std::vector<Network> networks;
  for (const char* text : texts) networks.push_back(Network::parse(text).value());
  return networks;
}

const std::vector<Network> kNever =
    ranges({"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/0"});
// The last is one cloud's service for its own machines, on an address that looks public.
const std::vector<Network> kPrivate =
    ranges({"10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16",
            "198.18.0.0/15", "168.63.129.16"});

bool within(const std::vector<Network>& networks, const Network& address) {
  return std::ranges::any_of(networks,
                             [&](const Network& network) { return network.contains(address); });
}

template <class Place>
std::optional<Ruling> first_match(const std::vector<Destination>& list, const Place& place,
                                  bool allows, const char* owner) {
  for (const Destination& destination : list) {
    if (destination.matches(place))
      return Ruling{allows, cat(owner, ' ', to_text(destination.document())),
                    allows && destination.is_name()};
  }
  return std::nullopt;
}

template <class Place>
std::optional<Ruling> explicit_denial(const EgressRules& rules, const Place& place) {
  const auto ruling = first_match(rules.firewall, place, false, "firewall");
  return ruling ? ruling : first_match(rules.policy.deny, place, false, "deny");
}

}  // namespace

std::optional<Ruling> EgressRules::denial(const Perimeter& perimeter, const Network& address,
                                          int64_t port) const {
  if (within(kNever, address)) return Ruling{false, "platform: a local address"};
  if (within(perimeter.node, address) && (std::ranges::count(perimeter.opened, address) == 0 ||
                                          std::ranges::count(perimeter.api_ports, port) > 0)) {
    return Ruling{false, "platform: this node"};
  }
  if (within(kPrivate, address) && !within(perimeter.opened, address))
    return Ruling{false, "platform: a private address, which only --egress-allow-private opens"};
  return explicit_denial(*this, address);
}

std::optional<Ruling> EgressRules::denial(const std::string& name) const {
  return explicit_denial(*this, name);
}

Ruling EgressRules::decide_lookup(const std::string& name) const {
  if (auto ruling = denial(name)) return *ruling;
  if (auto ruling = first_match(policy.allow, name, true, "allow")) return *ruling;
  if (policy.allows_by_default) return {true, "default_action"};
  return {false, "default_action", false, to_text(json::object{{"domain", name}})};
}

Ruling EgressRules::decide(const Perimeter& perimeter, const Flow& flow) const {
  if (auto ruling = denial(perimeter, flow.address, flow.port)) return *ruling;
  if (auto ruling = flow.name ? denial(*flow.name) : std::nullopt) return *ruling;
  if (auto ruling = first_match(policy.allow, flow.address, true, "allow")) return *ruling;
  if (policy.allows_by_default) return {true, "default_action"};
  for (const std::string& name : flow.resolved) {
    if (flow.name && flow.name != name) continue;
    if (Ruling ruling = decide_lookup(name); ruling.allowed) return ruling;
  }
  if (flow.name.value_or("").empty())
    return {false, "default_action", false, to_text(json::object{{"ip", flow.address.address()}})};
  Ruling ruling = decide_lookup(*flow.name);
  return ruling.allowed ? Ruling{false, "DNS has not given the sandbox this address for that name"}
                        : ruling;
}

bool EgressRules::denies_names() const {
  return std::ranges::any_of(firewall, &Destination::is_name) ||
         std::ranges::any_of(policy.deny, &Destination::is_name);
}

bool EgressRules::intercepts(const Flow& flow) const {
  const bool is_resolved = flow.name && std::ranges::count(flow.resolved, *flow.name) > 0;
  if (policy.spares_other_hosts &&
      std::ranges::count(policy.credential_rules, flow.name, &CredentialRule::host) == 0)
    return false;
  return policy.intercepts &&
         std::ranges::none_of(policy.exemptions, [&](const Destination& exemption) {
           return exemption.port.value_or(flow.port) == flow.port &&
                  (exemption.matches(flow.address) ||
                   (is_resolved && exemption.matches(*flow.name)));
         });
}

}  // namespace space
