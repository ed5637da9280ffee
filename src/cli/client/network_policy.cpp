#include "cli/client/network_policy.hpp"

#include "cli/client/lookup.hpp"
#include "cli/client/mirrors.hpp"
#include "model/network_policy.hpp"

namespace space::cli {
namespace {

// Returns the hosts of a preset such as "pip", or `text` itself if it is not a preset's name.
std::vector<std::string> expand_preset(const std::string& text) {
  if (text == "apt") return apt_hosts();
  if (text == "npm") return npm_hosts();
  if (text == "pip") return {"pypi.org", "files.pythonhosted.org"};
  if (text == "github")
    return {"github.com", "api.github.com", "codeload.github.com", "*.githubusercontent.com"};
  return {text};
}

Destination destination_of(const std::string& text) {
  const char* kind = text.starts_with("*.") ? "wildcard_domain" : "domain";
  if (IpNetwork::parse(text)) kind = text.find('/') == std::string::npos ? "ip" : "cidr";
  const json::value entry = json::object{{kind, text}};
  try {
    return Destination::parse(Field{entry});
  } catch (const Error&) {
    throw Error(
        Code::invalid_argument,
        "--allow and --exempt take a domain with no scheme or port, *.domain, an address, a range, "
        "or with --allow pip, npm, apt, github or all, and not ",
        quote(text));
  }
}

void allow(NetworkPolicy& policy, std::string_view list) {
  for (const std::string_view item : split(list, ',')) {
    const std::string text = to_lower(trim(item));
    if (text == "all") {
      policy.allows_by_default = true;
      continue;
    }
    for (const std::string& host : expand_preset(text))
      add_missing(policy.allow, {destination_of(host)});
  }
}

}  // namespace

Task<json::value> network_policy(ApiClient& api, const SandboxOptions& options) {
  if (options.allow.empty() && options.credentials.empty() && options.replay.empty()) {
    if (options.record.empty() && options.exemptions.empty() && !options.forbids_interception)
      co_return nullptr;
    throw Error(Code::invalid_argument, "say what the sandbox may reach, with --allow");
  }
  NetworkPolicy policy{.allows_by_default = options.allow.empty() && !options.replay.empty(),
                       .record = options.record,
                       .replay = options.replay};
  if (!options.credentials.empty()) policy.interception = Interception::credential_hosts;
  if (options.forbids_interception) policy.interception = Interception::off;
  for (const std::string& list : options.exemptions) {
    for (const std::string_view item : split(list, ','))
      policy.exemptions.push_back(destination_of(to_lower(trim(item))));
  }
  for (const std::string& list : options.allow) allow(policy, list);
  for (const std::string& name : options.credentials) {
    const json::value credential = co_await find_credential(api, name);
    const auto hosts = from_json<std::vector<std::string>>(credential.at("hosts"));
    if (hosts.empty())
      throw Error(Code::invalid_argument, "the credential ", quote(name),
                  " names no host: add it again with --host");
    for (const std::string& host : hosts) {
      allow(policy, host);
      CredentialRule rule{
          .id = name, .host = host, .methods = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}};
      rule.headers[text_at(credential, "header_name")] =
          CredentialId::parse(text_at(credential, "credential_reference_id"));
      policy.credential_rules.push_back(std::move(rule));
    }
  }
  co_return policy.document();
}

}  // namespace space::cli
