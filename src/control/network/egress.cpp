#include "control/network/egress.hpp"

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "control/change_notifier.hpp"
#include "control/network/recordings.hpp"

namespace space::control {

using store::Records;

namespace {

using DecisionLog = std::vector<gateway::LogEntry>;

// Appends a node's log to the stored one. Each node numbers its entries from 1. An entry that is in
// both, because its node has not yet dropped it, is counted once.
DecisionLog joined_logs(DecisionLog stored, DecisionLog live) {
  if (stored.empty()) return live;
  const gateway::LogEntry last = stored.back();
  const auto repeat = std::ranges::find(live, last.time, &gateway::LogEntry::time);
  const int64_t known = repeat == live.end() ? 0 : repeat->sequence;
  for (gateway::LogEntry& entry : live) {
    if (entry.sequence <= known) continue;
    entry.sequence += last.sequence - known;
    stored.push_back(std::move(entry));
  }
  if (stored.size() > gateway::LogEntry::kMaxKept)
    stored.erase(stored.begin(), stored.end() - gateway::LogEntry::kMaxKept);
  return stored;
}

json::value firewall_of(Records& records, const OrgId& org) {
  return records.firewall_rules.denied_to(records.orgs.principal_of(org));
}

}  // namespace

std::optional<std::vector<std::string>> Egress::select_profiles(
    bool is_federated, std::optional<std::string_view> header) const {
  if (settings_.profiles.empty() || !(is_federated || settings_.profiles_for_all))
    return std::nullopt;
  std::vector<std::string> names = settings_.profiles.select(header);
  return names.empty() ? std::nullopt : std::optional{std::move(names)};
}

void Egress::require_profiles(const Sandbox& sandbox) const {
  if (sandbox.spec.egress_profiles) settings_.profiles.require(*sandbox.spec.egress_profiles);
}

void Egress::admit(Records& records, const OrgId& org, std::optional<json::value>& document) const {
  if (!document) return;
  NetworkPolicy policy = NetworkPolicy::of(*document);
  for (size_t index = 0; const CredentialRule& rule : policy.credential_rules) {
    const std::string field = cat("network_policy.network_credential_rules[", index++, ']');
    for (const auto& [header, id] : rule.headers) {
      const std::optional<Credential> credential = records.credentials.find(org, id);
      if (!credential)
        throw invalid_field(field, "names the credential reference ", id, ", which does not exist");
      if (!credential->allows_host(rule.host))
        throw invalid_field(field, "would send ", id, " to ", rule.host, ", and it is only for ",
                            join(credential->spec.hosts, ", "));
    }
  }
  if (policy.intercepts()) add_missing(policy.exemptions, settings_.exemptions);
  document = policy.document();
  // Throws if the exemptions have taken the policy over its limits.
  NetworkPolicy::of(*document);
}

std::optional<NetworkPolicy> Egress::policy_of(const Sandbox& sandbox) const {
  const SandboxSpec& spec = sandbox.spec;
  if (!spec.network_policy && !spec.egress_profiles) return std::nullopt;
  NetworkPolicy policy =
      spec.network_policy ? NetworkPolicy::of(*spec.network_policy) : NetworkPolicy{};
  const bool intercepted = policy.intercepts();
  if (spec.egress_profiles) settings_.profiles.apply(*spec.egress_profiles, policy);
  if (!intercepted && policy.intercepts()) add_missing(policy.exemptions, settings_.exemptions);
  return policy;
}

Task<std::vector<std::pair<Destination, std::string>>> Egress::overruled_entries(Sandbox sandbox) {
  EgressRules rules{policy_of(sandbox).value_or(NetworkPolicy{})};
  const json::value firewall =
      co_await store_.read([&](Records& records) { return firewall_of(records, sandbox.org_id); });
  rules.firewall = Destination::parse_all(Field{firewall, "firewall"});
  std::vector<std::pair<Destination, std::string>> entries;
  for (const Destination& entry : rules.policy.allow) {
    if (const auto denial = rules.denial(settings_.platform, entry))
      entries.emplace_back(entry, denial->rule);
  }
  co_return entries;
}

Task<gateway::EgressConfig> Egress::config_of(const Sandbox& sandbox, node::Rules& rules) {
  gateway::EgressConfig config;
  std::vector<Credential> credentials;
  std::vector<Credential> named;

  const std::optional<NetworkPolicy> policy = policy_of(sandbox);
  if (!policy) co_return config;
  co_await store_.read([&](Records& records) {
    config.policy = policy->document();
    if (policy->intercepts()) rules.intercepts_for = sandbox.org_id;
    rules.record = policy->record;
    if (!policy->replay.empty())
      rules.replay = Recordings::require_sealed(records, sandbox.org_id, policy->replay);
    if (const auto& id = sandbox.spec.snapshot_id) {
      if (const auto snapshot = records.snapshots.find(*id)) rules.copy_of = snapshot->sandbox_id;
    }
    const OrgId& org = sandbox.org_id;
    config.firewall = firewall_of(records, org);
    for (const CredentialRule& rule : policy->credential_rules) {
      for (const auto& [header, reference] : rule.headers) {
        if (auto credential = records.credentials.find(org, reference))
          credentials.push_back(std::move(*credential));
      }
    }
    if (std::ranges::any_of(
            credentials, [](const Credential& each) { return each.spec.is_implicit.has_value(); }))
      named = records.credentials.list(org);
  });
  if (credentials.empty()) co_return config;
  co_await offload([&] {
    for (const Credential& credential : credentials)
      config.secrets[credential.id.str()] = sealer_.reveal(credential, named);
  });
  co_return config;
}

Task<node::Rules> Egress::rules_for(Sandbox sandbox, std::string known_digest) {
  constexpr Duration kIssuerRenewalInterval = 30 * 24h;
  node::Rules rules{.is_open = sandbox.spec.network_policy || sandbox.spec.egress_profiles};
  gateway::EgressConfig config;
  try {
    config = co_await config_of(sandbox, rules);
    // The gateway would treat a larger message as a broken connection to its server.
    if (to_text(to_json(config)).size() > protocol::kMaxPayloadBytes - 8 * kKiB)
      throw Error(Code::too_large, "its network rules and secrets are over 1 MiB together");
  } catch (const Error& error) {
    if (is_outage(error)) throw;
    rules = {.is_open = rules.is_open, .problem = Failure::of(error)};
    config = gateway::EgressConfig{};
  }
  rules.follows_files = sealer_.has_folder() && (!config.secrets.empty() || rules.problem);
  rules.digest = sha256_hex(cat(to_text(to_json(config)), to_text(to_json(rules.replay)),
                                now().time_since_epoch() / kIssuerRenewalInterval));
  if (rules.digest == known_digest) co_return rules;
  if (rules.intercepts_for)
    config.issuer_pem = root_.issue_intermediate(sandbox.id.str()).private_pem();
  rules.charter = std::move(config);
  co_return rules;
}

Task<> Egress::refresh_all() {
  return fleet_.for_each_node([this](Location node) { return refresh(std::move(node)); });
}

Task<> Egress::refresh(Location node) {
  try {
    co_await fleet_.ask(node, node::RefreshNetwork{});
  } catch (const Error& error) {
    // Within a minute the node either fetches its rules by itself, or has lost its lease and cut
    // off its sandboxes' network.
    if (!is_outage(error)) throw;
    log::warn("a node has not heard of a change to the network's rules: ", error.what());
  }
}

Task<gateway::Report> Egress::report(SandboxId id, bool with_log) {
  std::optional<json::value> stored;
  const auto sandbox = co_await store_.read([&](Records& records) {
    if (with_log) stored = records.egress_logs.find(id);
    return records.sandboxes.find(id);
  });
  gateway::Report report;
  if (sandbox && fleet_.is_node(sandbox->node_id))
    report = co_await fleet_.ask(sandbox->node_id, node::ReportEgress{id, with_log});
  if (stored) report.log = joined_logs(from_json<DecisionLog>(*stored), std::move(report.log));
  co_return report;
}

Task<> Egress::store_log(Sandbox sandbox) {
  if (!sandbox.spec.network_policy && !sandbox.spec.egress_profiles) co_return;
  try {
    const json::value log = to_json((co_await report(sandbox.id, true)).log);
    if (log.as_array().empty()) co_return;
    co_await store_.write([&](Records& records) { records.egress_logs.save(sandbox.id, log); });
  } catch (const Error& error) {
    // A gateway that has failed must not keep a sandbox from being suspended.
    log::warn("cannot keep the egress log of ", sandbox.id, ": ", error.what());
  }
}

}  // namespace space::control
