#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "api/e2b/common.hpp"

namespace space::api::e2b {

namespace {

Destination parse_destination(const Field& item) {
  const std::string text = item.as<std::string>();
  const char* kind = IpNetwork::parse(text) ? (text.find('/') == std::string::npos ? "ip" : "cidr")
                     : text.starts_with("*.") ? "wildcard_domain"
                                              : "domain";
  const json::value entry = json::object{{kind, text}};
  return Destination::parse(Field{entry, item.path()});
}

// Translates allowOut and denyOut. In E2B an allow rule overrides a deny rule, and in SPACE a deny
// rule wins. So the allowed ranges are subtracted from the denied ranges.
NetworkPolicy parse_allow_and_deny(const Field& network, bool is_offline) {
  const IpNetwork everything = IpNetwork::parse("0.0.0.0/0").value();
  NetworkPolicy policy{.allows_by_default = !is_offline};
  std::vector<IpNetwork> denied;
  for (const Field& item : network["denyOut"].items_if_any()) {
    const std::optional<IpNetwork> range = IpNetwork::parse(item.as<std::string>());
    if (!range) throw invalid_field(item.path(), "must be an address or a range");
    policy.allows_by_default &= range != everything;
    denied.push_back(*range);
  }
  for (const Field& item : network["allowOut"].items_if_any()) {
    const Destination& place = policy.allow.emplace_back(parse_destination(item));
    if (place.is_name() && policy.allows_by_default)
      throw invalid_field(item.path(), "is a domain, which needs 0.0.0.0/0 in denyOut");
    for (const IpNetwork& range :
         place.is_name() ? std::vector<IpNetwork>{} : std::exchange(denied, {}))
      std::ranges::copy(range.without(place.network), std::back_inserter(denied));
    check_count(network["denyOut"].path(), denied.size(), 1024,
                "ranges, once allowOut is cut out of it");
  }
  for (const IpNetwork& range : denied) {
    if (policy.allows_by_default) policy.deny.push_back({Destination::Kind::cidr, range});
  }
  return policy;
}

void refuse_unsupported_options(const Field& network) {
  if (!network) return;
  network.reject_unknown_keys({"allowOut", "denyOut", "rules", "allowPublicTraffic",
                               "maskRequestHost", "allow_internet_access", "egressProxy",
                               "httpsPorts", "dnsServers", "exposeLocalhostPorts"});
  if (!network["exposeLocalhostPorts"].value_or(true))
    throw invalid_field(network["exposeLocalhostPorts"].path(), "cannot be false on this server");
  for (const char* name : {"egressProxy", "httpsPorts", "dnsServers"}) {
    const bool is_default =
        !network[name] || (name == std::string_view{"httpsPorts"} && network[name].is_empty());
    if (!is_default) throw invalid_field(network[name].path(), "is not supported by this server");
  }
}

}  // namespace

Task<json::value> translate_network(const ApiCall& call, Field network,
                                    std::optional<bool> allows_internet, E2bProfile& profile) {
  refuse_unsupported_options(network);
  NetworkPolicy policy = parse_allow_and_deny(network, allows_internet == false);
  json::object shown;
  for (const char* name : {"allowOut", "denyOut"}) {
    if (network[name]) shown[name] = to_json(network[name].as<std::vector<std::string>>());
  }
  const Field rules = network["rules"];
  size_t header_count = 0;
  for (const std::string& domain : rules ? rules.keys() : std::vector<std::string>{}) {
    const json::value named = to_json(domain);
    CredentialRule rule{.id = domain.substr(0, 128),
                        .host = parse_domain(Field{named, rules[domain].path()}),
                        .methods = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}};
    json::object hidden;
    for (const Field& entry : rules[domain].items()) {
      entry.reject_unknown_keys({"transform"});
      if (entry["transform"]) entry["transform"].reject_unknown_keys({"headers"});
      const Field headers = entry["transform"]["headers"];
      for (const auto& [name, value] : headers.value_or(Environment{})) {
        check_count(rules.path(), ++header_count, 200, "headers");
        if (value.find("${e2b.identity") != std::string::npos)
          throw invalid_field(headers[name].path(),
                              "names an iam token, which this server does not issue");
        const json::value header = to_json(name);
        const std::string lower = parse_header_name(Field{header, headers[name].path()});
        rule.headers[lower] =
            co_await call.services.credentials.store_header_value(call.caller.org(), value);
        hidden[name] = "***";
      }
    }
    if (!rule.headers.empty()) policy.credential_rules.push_back(std::move(rule));
    json::value& shown_rules = shown["rules"];
    if (shown_rules.is_null()) shown_rules.emplace_object();
    shown_rules.as_object()[domain].emplace_array().push_back(
        json::object{{"transform", json::object{{"headers", hidden}}}});
  }
  if (!policy.credential_rules.empty()) policy.interception = Interception::credential_hosts;
  if (!profile.may_intercept && policy.credential_rules.empty())
    policy.interception = Interception::off;
  if (profile.may_intercept) policy.intercept_if_needed();
  profile.network = shown;
  profile.allows_internet = allows_internet;
  co_return policy.document();
}

}  // namespace space::api::e2b
