#include "control/egress.hpp"

#include "base/crypto.hpp"
#include "base/log.hpp"

namespace space::control {

using gateway::Verb;
using store::Records;

namespace {

// One sandbox's trouble must not keep the others from their turn.
Task<> logging_failure(SandboxId id, Task<> work) {
  try {
    co_await std::move(work);
  } catch (const Error& error) {
    if (error.code() == Code::cancelled) throw;
    log::warn(id, " has no network: ", error.what());
  }
}

}  // namespace

Egress::Egress(store::Store& store, worker::Worker& worker, const Keyring& keyring,
               http::Certificate root, EgressSettings settings)
    : store_(store),
      worker_(worker),
      keyring_(keyring),
      root_(std::move(root)),
      settings_(std::move(settings)),
      gateway_(settings_.gateway) {
  worker.use_network({root_.public_pem(), [this](const SandboxId& id) { return connect(id); },
                      [this](const SandboxId& id) { return disconnect(id); }});
}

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
      const std::optional<Credential> credential = records.credential(org, id);
      if (!credential)
        throw invalid_field(field, "names the credential reference ", id, ", which does not exist");
      if (!credential->may_go_to(rule.host))
        throw invalid_field(field, "would send ", id, " to ", rule.host, ", and it is only for ",
                            join(credential->spec.hosts, ", "));
    }
  }
  if (policy.intercepts) add_missing(policy.exemptions, settings_.exemptions);
  document = policy.document();
  NetworkPolicy::of(*document);  // It must still be within its limits.
}

std::optional<NetworkPolicy> Egress::policy_of(const Sandbox& sandbox) const {
  const SandboxSpec& spec = sandbox.spec;
  if (!spec.network_policy && !spec.egress_profiles) return std::nullopt;
  NetworkPolicy policy =
      spec.network_policy ? NetworkPolicy::of(*spec.network_policy) : NetworkPolicy{};
  if (spec.egress_profiles) settings_.profiles.apply(*spec.egress_profiles, policy);
  return policy;
}

Task<std::optional<Sandbox>> Egress::find(const SandboxId& id) {
  if (guests_.contains(id)) co_return guests_.at(id);
  co_return co_await store_.read([&](Records& records) {
    // A slot is connected ahead of time, with nothing allowed.
    std::optional<Sandbox> sandbox = records.sandbox(id);
    return !sandbox && records.slot(id) ? Sandbox{.id = id} : std::move(sandbox);
  });
}

Task<> Egress::forget(SandboxId id) {
  guests_.erase(id);
  co_await let_go(Verb::forget, id);
}

// Nothing for one of the worker's own guests, which has no record and gets no network.
Task<std::optional<bool>> Egress::is_open(const SandboxId& id) {
  const std::optional<Sandbox> sandbox = co_await find(id);
  if (!sandbox) co_return std::nullopt;
  co_return sandbox->spec.network_policy || sandbox->spec.egress_profiles;
}

Task<> Egress::connect(SandboxId id) {
  told_[id].clear();
  const std::optional<bool> open = co_await is_open(id);
  if (!open) told_.erase(id);
  if (!told_.contains(id)) co_return;
  // With no policy, the gateway only refuses and logs, and the sandbox can do without that.
  Task<> attached = *open ? attach(id, true) : logging_failure(id, attach(id, false));
  co_await std::move(attached);
}

Task<> Egress::attach(SandboxId id, bool is_open) {
  const std::shared_ptr<worker::Machine> machine = worker_.machine(id);
  runtime::WayOut way = co_await offload([&] {
    if (is_open) runtime::steer(machine->link());
    return runtime::open_way_out(machine->link());
  });
  co_await tell(id, std::move(way));
}

Task<> Egress::disconnect(SandboxId id) {
  if (told_.erase(id) == 0) co_return;
  const Semaphore::Permit turn = co_await telling_.acquire();
  co_await let_go(Verb::detach, id);
}

Task<> Egress::let_go(Verb verb, SandboxId id) {
  gateway::Request request{verb, id};
  try {
    co_await gateway_.ask(std::move(request));
  } catch (const Error& error) {
    if (error.code() == Code::cancelled)
      throw;  // Otherwise it has been killed, which does as well.
  }
}

Task<gateway::Charter> Egress::charter_of(const SandboxId& id, bool& intercepts) {
  gateway::Charter charter;
  std::vector<Credential> credentials;
  std::vector<Credential> named;
  const Sandbox sandbox = (co_await find(id)).value_or(Sandbox{});  // A slot may have just gone.
  const std::optional<NetworkPolicy> policy = policy_of(sandbox);
  if (!policy) co_return charter;
  co_await store_.read([&](Records& records) {
    charter.policy = policy->document();
    intercepts = policy->intercepts;
    const Org org = store::referenced(records.org(sandbox.org_id));
    json::array& firewall = charter.firewall.emplace_array();
    for (const FirewallRule& rule : records.firewall_rules()) {
      if (!rule.org_id || rule.org_id == org.federated_by.value_or(org.id))
        firewall.push_back(rule.destination);
    }
    for (const CredentialRule& rule : policy->credential_rules) {
      for (const auto& [header, reference] : rule.headers) {
        if (auto credential = records.credential(org.id, reference))
          credentials.push_back(std::move(*credential));
      }
    }
    if (std::ranges::any_of(
            credentials, [](const Credential& each) { return each.spec.is_implicit.has_value(); }))
      named = records.credentials_of(org.id);
  });
  if (credentials.empty()) co_return charter;
  co_await offload([&] {
    for (const Credential& credential : credentials)
      charter.secrets[credential.id.str()] = keyring_.reveal(credential, named);
  });
  co_return charter;
}

Task<> Egress::tell(SandboxId id, std::optional<runtime::WayOut> way) {
  constexpr Duration kIssuerTerm = 30 * 24h;
  const Semaphore::Permit turn = co_await telling_.acquire();
  bool intercepts = false;
  gateway::Request request{way ? Verb::attach : Verb::amend, id};
  std::exception_ptr unreadable;
  try {
    request.charter = co_await charter_of(id, intercepts);
    // The gateway would take a larger message for the end of its server.
    if (to_text(to_json(request.charter)).size() > protocol::kMaxPayloadBytes - 8 * kKiB)
      throw Error(Code::too_large, "its network rules and secrets are over 1 MiB together");
  } catch (const Error& error) {
    if (error.code() == Code::cancelled) throw;
    unreadable = std::current_exception();
    request.charter.emplace();  // Rules that cannot be read allow nothing.
    intercepts = false;
  }
  const std::string digest =
      sha256_hex(cat(to_text(to_json(request.charter)), now().time_since_epoch() / kIssuerTerm));
  if (told_.contains(id) && (way || told_[id] != digest)) {
    if (intercepts) request.charter->issuer_pem = root_.issue_intermediate(id.str()).private_pem();
    const bool is_attaching = way.has_value();
    const gateway::Report report = co_await gateway_.ask(std::move(request), std::move(way));
    if (told_.contains(id)) told_[id] = is_attaching || report.is_attached ? digest : "";
  }
  if (unreadable) std::rethrow_exception(unreadable);
}

Task<> Egress::policy_changed(SandboxId id) {
  if (!worker_.is_running(id)) co_return;
  if (told_[id].empty()) co_return co_await connect(id);
  const bool open = (co_await is_open(id)).value_or(false);
  // In either order, since the gateway judges every connection.
  const std::shared_ptr<worker::Machine> machine = worker_.machine(id);
  Task<> steered = open ? offload([&] { runtime::steer(machine->link()); }) : yield();
  co_await both(tell(id, std::nullopt), std::move(steered));
}

Task<> Egress::refresh_all() {
  for (const auto& [id, digest] : std::map{told_})
    co_await logging_failure(id, tell(id, std::nullopt));
}

Task<> Egress::start() {
  for (const SandboxId& id : co_await offload([this] { return worker_.residents(); })) {
    if (worker_.is_running(id)) co_await logging_failure(id, connect(id));
  }
}

Task<> Egress::run() { return race(keep_gateway(), keep_fresh()); }

Task<> Egress::keep_gateway() {
  for (;;) {
    co_await gateway_.until_lost();
    co_await sleep_for(250ms);  // One that a guest can crash must not take the whole CPU.
    for (const auto& [id, digest] : std::map{told_}) {
      if (told_.contains(id)) co_await logging_failure(id, connect(id));
    }
  }
}

Task<> Egress::keep_fresh() {
  constexpr uint64_t kRoundsInAnHour = 720;
  std::set<SandboxId> unattached;
  for (uint64_t rounds = 0;;) {
    co_await sleep_for(5s);
    if (keyring_.has_folder() || ++rounds % kRoundsInAnHour == 0) co_await refresh_all();
    // One that has had no charter for two rounds running is not just on its way.
    const std::set<SandboxId> suspects = std::exchange(unattached, {});
    for (const auto& [id, digest] : std::map{told_}) {
      if (!digest.empty() || !told_.contains(id)) continue;
      if (suspects.contains(id)) {
        co_await logging_failure(id, connect(id));
      } else {
        unattached.insert(id);
      }
    }
  }
}

Task<gateway::Report> Egress::report(SandboxId id, bool with_log) {
  return gateway_.ask({.verb = Verb::report, .sandbox = std::move(id), .with_log = with_log});
}

}  // namespace space::control
