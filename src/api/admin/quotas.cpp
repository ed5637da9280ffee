#include <optional>

#include "api/admin/routes.hpp"
#include "api/request.hpp"

namespace space::api::admin {

namespace {

json::value quota_status_view(const control::Quotas::QuotaStatus& status) {
  const auto& [held, limits] = status;
  const auto entry = [](int64_t used, std::optional<int64_t> limit) {
    return json::object{{"used", used}, {"limit", to_json(limit)}};
  };
  return json::object{{"sandboxes", entry(held.sandboxes, limits.sandboxes)},
                      {"vcpu", entry(held.vcpu, limits.vcpu)},
                      {"memory_mib", entry(held.memory_mib, limits.memory_mib)},
                      {"storage_mib", entry(held.storage_mib, limits.storage_mib)}};
}

Task<> reply_quota_status(ApiCall& call, OrgId org) {
  const auto status = co_await call.services.quotas.status(std::move(org));
  co_await call.reply(200, quota_status_view(status));
}

Task<> set_quota(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"sandboxes", "vcpu", "memory_mib", "storage_mib"});
  Quota quota;
  for_each_member(quota, [&](const char* name, std::optional<int64_t>& limit) {
    limit = request[name].optional<int64_t>();
  });
  call.audit_detail = to_json(quota).as_object();
  const Org org = co_await call.services.accounts.org(call.id<OrgId>("org"));
  call.audit_detail["name"] = org.name;
  const auto status = co_await call.services.quotas.set(org.id, quota);
  co_await call.reply(200, quota_status_view(status));
}

}  // namespace

void add_usage_routes(Routes& routes) {
  routes.add("GET", "/usage",
             [](ApiCall& call) { return reply_quota_status(call, call.caller.org()); },
             {"getUsage", "Get your organisation's use and quota", "", 200, "Usage"});
}

void add_quota_routes(Routes& routes) {
  routes.add("GET", "/orgs/{org}/quota",
             [](ApiCall& call) { return reply_quota_status(call, call.id<OrgId>("org")); },
             {"getQuota", "Get an organisation's use and quota", "", 200, "Usage"});
  routes.add("PUT", "/orgs/{org}/quota", set_quota,
             {"setQuota", "Set an organisation's quota", "Quota", 200, "Usage"});
}

}  // namespace space::api::admin
