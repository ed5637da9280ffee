#include <algorithm>
#include <optional>
#include <vector>

#include "api/admin/routes.hpp"
#include "api/request.hpp"

namespace space::api::admin {

namespace {

using control::Pools;

template <class Record>
json::object shared_pool_fields(const Record& record) {
  return {{"id", record.id.str()},
          {"org_id", record.org_id.str()},
          {"template_name", record.template_name},
          {"vcpu", record.size.vcpu},
          {"memory_mib", record.size.memory_mib},
          {"disk_mib", record.size.disk_mib},
          {"refill_per_tick", record.pace.refill_per_tick},
          {"max_warming_slots", record.pace.max_warming_slots},
          {"enabled", record.enabled},
          {"created_at", time_view(record.created_at)},
          {"updated_at", time_view(record.updated_at)}};
}

json::value pool_view(const Pools::Listed& listed) {
  const Pool& pool = listed.pool;
  json::object view = shared_pool_fields(pool);
  view.insert({{"content_hash", pool.digest},
               {"tags", to_json(listed.tags)},
               {"template_release_id", to_json(listed.release_id)},
               {"target_ready_slots", pool.target_ready_slots},
               {"namespace", nullptr},
               {"encryptable", false},
               {"managed_by", name_of(pool.managed_by)},
               {"warming_slots", listed.warming_slots},
               {"ready_slots", listed.ready_slots},
               {"claimed_slots", pool.claimed_slots},
               {"problem", to_json(pool.problem)}});
  return view;
}

json::value pool_policy_view(const PoolPolicy& policy) {
  json::object view = shared_pool_fields(policy);
  view.insert({{"min_ready_slots", policy.min_ready_slots},
               {"max_ready_slots", policy.max_ready_slots},
               {"retain_releases", policy.retain_releases}});
  return view;
}

json::object pool_detail(const Pool& pool) {
  return {{"pool_id", pool.id.str()},
          {"template_name", pool.template_name},
          {"vcpu", pool.size.vcpu},
          {"memory_mib", pool.size.memory_mib},
          {"target_ready_slots", pool.target_ready_slots}};
}

Task<> reply_changed_pool(ApiCall& call, Task<Pools::Listed> change) {
  const Pools::Listed listed = co_await std::move(change);
  call.audit_detail = pool_detail(listed.pool);
  co_await call.reply(200, pool_view(listed));
}

Pools::Subject parse_pool_subject(ApiCall& call, const Field& request) {
  auto reference = request["template_name"].as<std::string>();
  call.audit_detail["template_name"] = TemplateRef::parse(reference).name;
  if (const auto digest = request["content_hash"].optional<std::string>())
    reference += '@' + *digest;
  const auto org = request["org_id"].optional<std::string>();
  return {org ? OrgId::parse(*org) : call.caller.org(),
          TemplateRef::parse(reference),
          {request["vcpu"].optional<int64_t>(), request["memory_mib"].optional<int64_t>(),
           request["disk_mib"].optional<int64_t>()}};
}

RefillRate parse_refill_rate(const Field& request) {
  const int64_t per_tick = request["refill_per_tick"].value_or(RefillRate{}.refill_per_tick);
  return {per_tick, request["max_warming_slots"].value_or(
                        std::max(RefillRate{}.max_warming_slots, per_tick))};
}

Task<> put_pool(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"template_name", "content_hash", "org_id", "vcpu", "memory_mib",
                               "disk_mib", "target_ready_slots", "refill_per_tick",
                               "max_warming_slots", "namespace", "enabled", "encryptable"});
  if (request["namespace"]) throw invalid_field("namespace", "is not supported: leave it out");
  if (request["encryptable"].value_or(false))
    throw invalid_field("encryptable",
                        "is not supported: --snapshot-key-file encrypts all snapshots");
  const Pool pool{.target_ready_slots = request["target_ready_slots"].as<int64_t>(),
                  .pace = parse_refill_rate(request),
                  .enabled = request["enabled"].value_or(true)};
  const auto if_exists =
      call.http.header("if-none-match") == "*" ? Pools::IfExists::refuse : Pools::IfExists::replace;
  co_await reply_changed_pool(
      call, call.services.pools.put(parse_pool_subject(call, request), pool, if_exists));
}

Task<> list_pools(ApiCall& call) {
  json::array pools;
  for (const Pools::Listed& listed : co_await call.services.pools.list())
    pools.push_back(pool_view(listed));
  co_await call.reply(200, pools);
}

Task<> get_pool(ApiCall& call) {
  const auto listed = co_await call.services.pools.get(call.id<PoolId>("pool"));
  co_await call.reply(200, pool_view(listed));
}

Task<> disable_pool(ApiCall& call) {
  return reply_changed_pool(call, call.services.pools.disable(call.id<PoolId>("pool")));
}

Task<> remove_pool(ApiCall& call) {
  return reply_changed_pool(call, call.services.pools.remove(call.id<PoolId>("pool")));
}

Task<> put_pool_policy(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"template_name", "org_id", "vcpu", "memory_mib", "disk_mib",
                               "min_ready_slots", "max_ready_slots", "retain_releases",
                               "refill_per_tick", "max_warming_slots", "enabled"});
  PoolPolicy policy{.min_ready_slots = request["min_ready_slots"].as<int64_t>(),
                    .max_ready_slots = request["max_ready_slots"].as<int64_t>(),
                    .retain_releases = request["retain_releases"].value_or<int64_t>(1),
                    .pace = parse_refill_rate(request),
                    .enabled = request["enabled"].value_or(true)};
  policy = co_await call.services.pools.put(parse_pool_subject(call, request), policy);
  co_await call.reply(200, pool_policy_view(policy));
}

Task<> list_pool_policies(ApiCall& call) {
  json::array policies;
  for (const PoolPolicy& policy : co_await call.services.pools.policies())
    policies.push_back(pool_policy_view(policy));
  co_await call.reply(200, policies);
}

Task<> get_capacity(ApiCall& call) {
  const Pools::Capacity all = co_await call.services.pools.room();
  const NodeReport& room = all.nodes;
  const json::object view{{"memory_mib", room.memory_mib},       {"free_mib", room.free_mib},
                          {"committed_mib", room.committed_mib}, {"overcommit", room.overcommit},
                          {"disk_free_mib", room.disk_free_mib}, {"waiting", room.waiting},
                          {"spare_engines", all.spare_engines}};
  co_await call.reply(200, view);
}

// The routes under /templates/{name}/pool are a shortcut to the warm pool for the template's latest
// release and default size.

Task<> put_template_pool(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"target_count", "boot_mode"});
  if (const auto mode = request["boot_mode"].value_or<std::string>("snapshot");
      mode != "snapshot" && mode != "cold")
    throw request["boot_mode"].wrong_shape(R"("snapshot" or "cold")");
  const Pools::Subject subject{call.caller.org(), TemplateRef::parse(call.http.parameter("name"))};
  const Pool pool{.target_ready_slots = request["target_count"].as<int64_t>()};
  co_await reply_changed_pool(call, call.services.pools.put(subject, pool));
}

// Returns the template's enabled pools, of every release and size.
Task<std::vector<Pools::Listed>> pools_of_template(ApiCall& call) {
  const auto named =
      co_await call.services.templates.get(call.caller.org(), call.http.parameter("name"));
  std::vector<Pools::Listed> pools = co_await call.services.pools.list();
  std::erase_if(pools, [&](const Pools::Listed& each) {
    return !each.pool.enabled || each.pool.org_id != call.caller.org() ||
           each.pool.template_name != named.about.name;
  });
  co_return pools;
}

Task<> get_template_pool(ApiCall& call) {
  json::array pools;
  int64_t target = 0;
  int64_t ready = 0;
  for (const Pools::Listed& listed : co_await pools_of_template(call)) {
    target += listed.pool.target_ready_slots;
    ready += listed.ready_slots;
    pools.push_back(pool_view(listed));
  }
  const json::object view{{"target_count", target}, {"ready_count", ready}, {"pools", pools}};
  co_await call.reply(200, view);
}

Task<> disable_template_pools(ApiCall& call) {
  for (const Pools::Listed& listed : co_await pools_of_template(call))
    co_await call.services.pools.disable(listed.pool.id);
  co_await call.http.respond({204});
}

Task<> reply_base_policy(const ApiCall& call, const std::optional<BasePolicy>& stored) {
  const BasePolicy policy = stored.value_or(BasePolicy{});
  const json::object view{{"template", call.http.parameter("name")},
                          {"configured", stored.has_value()},
                          {"ensure_base_snapshot", policy.ensure},
                          {"snapshot_vcpu", to_json(policy.resources.vcpu)},
                          {"snapshot_memory_mib", to_json(policy.resources.memory_mib)},
                          {"updated_at", stored ? time_view(policy.updated_at) : json::value()}};
  co_await call.reply(200, view);
}

Task<> get_base_policy(ApiCall& call) {
  const auto policy =
      co_await call.services.pools.base_policy(call.caller.org(), call.http.parameter("name"));
  co_await reply_base_policy(call, policy);
}

Task<> edit_base_policy(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"ensure_base_snapshot", "snapshot_vcpu", "snapshot_memory_mib"});
  const auto edit = [&](BasePolicy& policy) {
    policy.ensure = request["ensure_base_snapshot"].value_or(policy.ensure);
    policy.resources = Resources{request["snapshot_vcpu"].optional<int64_t>(),
                                 request["snapshot_memory_mib"].optional<int64_t>()}
                           .or_else(policy.resources);
  };
  const BasePolicy policy = co_await call.services.pools.edit_base_policy(
      call.caller.org(), call.http.parameter("name"), edit);
  co_await reply_base_policy(call, policy);
}

}  // namespace

void add_pool_routes(Routes& routes) {
  routes.add(
      "GET", "/capacity", get_capacity,
      {"getCapacity", "Get the memory, disk and queue of all nodes together", "", 200, "Capacity"});
  routes.add("GET", "/warm-pools", list_pools,
             {"listWarmPools", "List warm pools", "", 200, "Pool[]"});
  routes.add("PUT", "/warm-pools", put_pool,
             {"putWarmPool", "Create or resize a warm pool", "If-None-Match PutPool", 200, "Pool"});
  routes.add("GET", "/warm-pools/{pool}", get_pool,
             {"getWarmPool", "Get a warm pool", "", 200, "Pool"});
  routes.add("DELETE", "/warm-pools/{pool}", disable_pool,
             {"disableWarmPool", "Empty a warm pool, and stop filling it", "", 200, "Pool"});
  routes.add("POST", "/warm-pools/{pool}:remove", remove_pool,
             {"removeWarmPool", "Empty a warm pool, and forget it", "", 200, "Pool"});
  routes.add("GET", "/warm-pool-policies", list_pool_policies,
             {"listWarmPoolPolicies", "List pool policies", "", 200, "PoolPolicy[]"});
  routes.add("PUT", "/warm-pool-policies", put_pool_policy,
             {"putWarmPoolPolicy", "Keep pools on a template's newest releases, sized by demand",
              "PutPoolPolicy", 200, "PoolPolicy"});
  routes.add("GET", "/templates/{name}/pool", get_template_pool,
             {"getTemplatePool", "Get a template's pools", "", 200, "TemplatePool"});
  routes.add("POST", "/templates/{name}/pool", put_template_pool,
             {"putTemplatePool", "Size the pool of a template's latest release", "PutTemplatePool",
              200, "Pool"});
  routes.add("DELETE", "/templates/{name}/pool", disable_template_pools,
             {"disableTemplatePool", "Disable a template's pools", "", 204});
  routes.add("GET", "/templates/{name}/base-snapshot-policy", get_base_policy,
             {"getBaseSnapshotPolicy", "Say whether a template's base snapshot is made ahead", "",
              200, "BasePolicy"});
  routes.add("PATCH", "/templates/{name}/base-snapshot-policy", edit_base_policy,
             {"updateBaseSnapshotPolicy", "Have a template's base snapshot made ahead",
              "UpdateBasePolicy", 200, "BasePolicy"});
}

}  // namespace space::api::admin
