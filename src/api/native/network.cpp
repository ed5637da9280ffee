#include "api/native/routes.hpp"
#include "base/crypto.hpp"

namespace space::api::native {
namespace {

Task<> get_policy(ApiCall& call) {
  const auto [org, id] = sandbox_ref_of(call);
  const Sandbox sandbox = co_await call.services.sandboxes.get(org, id);
  call.services.egress.require_profiles(sandbox);
  const std::optional<NetworkPolicy> policy = call.services.egress.policy_of(sandbox);
  if (!policy)
    throw Error(Code::not_found, "the sandbox has no network policy, and can reach nothing");
  const json::value document = policy->document();
  call.http.always.add("etag", cat('"', sha256_hex(to_text(document)).substr(0, 32), '"'));
  co_await call.reply(200, document);
}

Task<> list_overruled(ApiCall& call) {
  const auto [org, id] = sandbox_ref_of(call);
  Sandbox sandbox = co_await call.services.sandboxes.get(org, id);
  call.services.egress.require_profiles(sandbox);
  const auto found = co_await call.services.egress.overruled_entries(std::move(sandbox));
  json::array entries;
  for (const auto& [destination, rule] : found)
    entries.push_back(json::object{{"destination", destination.document()}, {"rule", rule}});
  co_await call.reply(200, entries);
}

json::value egress_entry_view(const gateway::LogEntry& entry) {
  const auto unless_empty = [](const std::string& text) {
    return text.empty() ? json::value() : json::value(text);
  };
  return json::object{
      {"sequence", entry.sequence},
      {"time", time_view(entry.time)},
      {"protocol", name_of(entry.protocol)},
      {"name", unless_empty(entry.name)},
      {"address", unless_empty(entry.address)},
      {"port", entry.port == 0 ? json::value() : json::value(entry.port)},
      {"verdict", entry.allowed ? "allow" : "deny"},
      {"rule", entry.rule},
      {"allow_with",
       entry.remedy.empty() ? json::value() : parse_json(entry.remedy, "the gateway's log")},
      {"exempt_with",
       entry.exemption.empty() ? json::value() : parse_json(entry.exemption, "the gateway's log")},
      {"error", unless_empty(entry.error)},
      {"sent_bytes", entry.sent_bytes},
      {"received_bytes", entry.received_bytes}};
}

Task<> get_log(ApiCall& call) {
  const auto [org, id] = sandbox_ref_of(call);
  const Pager pager = call.pager(cat("egress of ", id));
  co_await call.services.sandboxes.get(org, id);
  gateway::Report report = co_await call.services.egress.report(id, true);
  std::erase_if(report.log,
                [after = parse_number<int64_t>(pager.position())](const gateway::LogEntry& entry) {
                  return entry.sequence <= after;
                });
  co_await call.http.respond(
      pager.respond(report.log, egress_entry_view,
                    [](const gateway::LogEntry& entry) { return cat(entry.sequence); }));
}

}  // namespace

void add_network_routes(Routes& routes) {
  routes.add(
      "GET", "/sandboxes/{sandbox}/network-policy", get_policy,
      {"getSandboxNetworkPolicy", "Get the policy that is in force", "", 200, "NetworkPolicy"});
  routes.add("GET", "/sandboxes/{sandbox}/network-policy/overruled", list_overruled,
             {"listOverruledDestinations", "List the allowed destinations that another rule denies",
              "", 200, "Overruled[]"});
  routes.add("GET", "/sandboxes/{sandbox}/egress-log", get_log,
             {"listEgressLog", "List what a sandbox has tried to reach, oldest first", "", 200,
              "Page<EgressEntry>"});
}

}  // namespace space::api::native
