#include "cli/commands/warm_pool.hpp"

#include <utility>

#include "cli/client/api_client.hpp"
#include "cli/framework/console.hpp"
#include "cli/images.hpp"
#include "cli/client/lookup.hpp"
#include "cli/framework/table.hpp"
#include "model/template_ref.hpp"

namespace space::cli {

namespace {

int show_pools(const json::value& answer, Format format) {
  return show(answer, format,
              {{"ID", "id"},
               {"TEMPLATE", "template_name"},
               {"VCPU", "vcpu"},
               {"MIB", "memory_mib"},
               {"TARGET", "target_ready_slots"},
               {"READY", "ready_slots"},
               {"WARMING", "warming_slots"},
               {"CLAIMED", "claimed_slots"},
               {"ENABLED", "enabled"},
               {"MANAGED BY", "managed_by"},
               {"PROBLEM", "problem"}});
}

int show_policies(const json::value& answer, Format format) {
  return show(answer, format,
              {{"TEMPLATE", "template_name"},
               {"VCPU", "vcpu"},
               {"MIB", "memory_mib"},
               {"MIN", "min_ready_slots"},
               {"MAX", "max_ready_slots"},
               {"RELEASES", "retain_releases"},
               {"ENABLED", "enabled"}});
}

int show_standing(const json::value& standing, Format format) {
  if (format == Format::json) return show(standing, format, {});
  json::array rows;
  for (const auto& [name, entry] : standing.as_object())
    rows.push_back(
        json::object{{"name", name}, {"used", entry.at("used")}, {"limit", entry.at("limit")}});
  return show(rows, format, {{"QUOTA", "name"}, {"USED", "used"}, {"LIMIT", "limit"}});
}

// Adds the fields that have been given to `body`.
json::object pool_body(const PoolOptions& options, json::object body = {}) {
  for (const auto& [key, value] : {std::pair{"vcpu", options.sandbox.vcpu},
                                   {"memory_mib", options.sandbox.memory_mib},
                                   {"disk_mib", options.sandbox.disk_mib},
                                   {"target_ready_slots", options.target_ready_slots},
                                   {"min_ready_slots", options.min_ready_slots},
                                   {"max_ready_slots", options.max_ready_slots},
                                   {"retain_releases", options.retain_releases},
                                   {"refill_per_tick", options.refill_per_tick},
                                   {"max_warming_slots", options.max_warming_slots}}) {
    if (value) body[key] = *value;
  }
  for (const auto& [key, value] : {std::pair{"template_name", options.template_ref},
                                   {"content_hash", options.content_hash},
                                   {"org_id", options.org}}) {
    if (!value.empty()) body.emplace(key, value);
  }
  body["enabled"] = !options.disabled;
  return body;
}

Task<json::array> matching_pools(ApiClient& api, const PoolOptions& which) {
  const TemplateRef ref =
      which.template_ref.empty() ? TemplateRef{} : TemplateRef::parse(which.template_ref);
  const std::string digest = which.content_hash.empty() ? ref.digest : which.content_hash;
  const json::value all = co_await api.admin("GET", "/warm-pools");
  json::array found;
  for (const json::value& pool : all.as_array()) {
    const auto has = [&](const char* key, std::optional<int64_t> value) {
      return !value || pool.at(key) == *value;
    };
    if ((ref.name.empty() || text_at(pool, "template_name") == ref.name) &&
        text_at(pool, "content_hash").starts_with(digest) &&
        text_at(pool, "org_id").starts_with(which.org) && has("vcpu", which.sandbox.vcpu) &&
        has("memory_mib", which.sandbox.memory_mib))
      found.push_back(pool);
  }
  if (!which.id.empty()) found = json::array(1, pick(found, which.id, "warm-pool", {}));
  co_return found;
}

Task<json::value> one_pool(ApiClient& api, const PoolOptions& which) {
  if (which.id.empty() && which.template_ref.empty())
    throw Error(Code::invalid_argument, "name the pool by its id, or with --template");
  const json::array found = co_await matching_pools(api, which);
  if (found.size() == 1) co_return found[0];
  throw Error(Code::invalid_argument,
              found.empty() ? "no warm pool matches" : "several warm pools match",
              ": `space warm-pool list` shows their ids");
}

Task<int> put_and_show(ApiClient& api, json::object body, bool wait, Format format) {
  json::value pool = co_await api.admin("PUT", "/warm-pools", std::move(body));
  // Until it is full or has a problem, so this needs no limit.
  while (wait && pool.at("enabled") == true &&
         pool.at("ready_slots").as_int64() < pool.at("target_ready_slots").as_int64()) {
    co_await sleep_for(100ms);
    pool = co_await api.admin("GET", "/warm-pools/" + text_at(pool, "id"));
    if (!pool.at("problem").is_null())
      throw Error(Code::failed_precondition,
                  "the pool is set, but is not filling: ", text_at(pool, "problem"));
  }
  co_return show_pools(pool, format);
}

}  // namespace

Task<int> pool_list(ClientOptions client, PoolOptions which, Format format) {
  ApiClient api{client};
  co_return show_pools(co_await matching_pools(api, which), format);
}

Task<int> pool_get(ClientOptions client, PoolOptions which, Format format) {
  ApiClient api{client};
  co_return show_pools(co_await one_pool(api, which), format);
}

Task<int> pool_create(ClientOptions client, PoolOptions options, Format format) {
  ApiClient api{client};
  co_return co_await put_and_show(api, pool_body(options), options.wait, format);
}

Task<int> pool_update(ClientOptions client, PoolOptions options, Format format) {
  ApiClient api{client};
  const json::value pool = co_await one_pool(api, options);
  json::object kept;
  for (const char* key : {"template_name", "content_hash", "org_id", "vcpu", "memory_mib",
                          "disk_mib", "target_ready_slots", "refill_per_tick", "max_warming_slots"})
    kept[key] = pool.at(key);
  co_return co_await put_and_show(api, pool_body(options, std::move(kept)), options.wait, format);
}

Task<int> pool_delete(ClientOptions client, PoolOptions which, Format format) {
  ApiClient api{client};
  const json::value pool = co_await one_pool(api, which);
  co_return show_pools(co_await api.admin("DELETE", "/warm-pools/" + text_at(pool, "id")), format);
}

Task<int> pool_policy_set(ClientOptions client, PoolOptions options, Format format) {
  ApiClient api{client};
  co_return show_policies(co_await api.admin("PUT", "/warm-pool-policies", pool_body(options)),
                          format);
}

Task<int> pool_policy_list(ClientOptions client, Format format) {
  ApiClient api{client};
  co_return show_policies(co_await api.admin("GET", "/warm-pool-policies"), format);
}

Task<int> base_snapshot_policy(ClientOptions client, std::string name, std::optional<bool> ensure,
                               SandboxOptions size, Format format) {
  ApiClient api{client};
  const json::object change{{"ensure_base_snapshot", to_json(ensure)},
                            {"snapshot_vcpu", to_json(size.vcpu)},
                            {"snapshot_memory_mib", to_json(size.memory_mib)}};
  const bool changes = ensure || size.vcpu || size.memory_mib;
  const json::value policy =
      co_await api.admin(changes ? "PATCH" : "GET", template_path(name) + "/base-snapshot-policy",
                         changes ? json::value(change) : json::value());
  co_return show(policy, format,
                 {{"TEMPLATE", "template"},
                  {"MADE AHEAD", "ensure_base_snapshot"},
                  {"VCPU", "snapshot_vcpu"},
                  {"MEMORY MIB", "snapshot_memory_mib"}});
}

Task<int> quota_show(ClientOptions client, std::string org, Format format) {
  ApiClient api{client};
  ApiClient::Request request{"GET", "/usage"};
  if (!org.empty()) {
    request.path = cat("/orgs/", co_await find_org(api, org), "/quota");
    request.root = ApiClient::kAdmin;
  }
  co_return show_standing(co_await api.call(std::move(request)), format);
}

Task<int> quota_set(ClientOptions client, std::string org, Quota quota, Format format) {
  ApiClient api{client};
  const std::string path = cat("/orgs/", co_await find_org(api, org), "/quota");
  co_return show_standing(co_await api.admin("PUT", path, to_json(quota)), format);
}

}  // namespace space::cli
