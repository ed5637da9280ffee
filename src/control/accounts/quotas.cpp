#include "control/accounts/quotas.hpp"

namespace space::control {

using store::Records;

void Quotas::require_room(Records& records, const OrgId& org, const ResourceUsage& more) const {
  constexpr int64_t kTotalQueueFactor = 4;
  if (more == ResourceUsage{}) return;
  const OrgId principal = records.orgs.principal_of(org);
  const Quota limits = records.quotas.get(principal).or_else(defaults_);
  ResourceUsage held = records.quotas.sandbox_usage(principal);
  if (limits.storage_mib && more.storage_mib > 0)
    held.storage_mib += records.quotas.other_storage_mib(principal);
  limits.require_room(held, more);

  if (more.starting <= 0) return;
  const auto full = [](int64_t waiting, const char* whose) {
    return Error(Code::no_capacity, waiting, whose, " are already waiting their turn")
        .with("reason", "queue_full");
  };
  if (held.starting >= queue_limit_) throw full(held.starting, " of the organisation's sandboxes");
  if (const int64_t all = records.quotas.count_starting(); all >= kTotalQueueFactor * queue_limit_)
    throw full(all, " sandboxes");
}

std::optional<Error> Quotas::check_room(Records& records, const OrgId& org,
                                        const ResourceUsage& more) const {
  try {
    require_room(records, org, more.without_starting());
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != Code::quota_exceeded) throw;
    return error;
  }
}

Quotas::QuotaStatus Quotas::status_of(Records& records, const OrgId& org) const {
  if (!records.orgs.find(org)) throw Error(Code::not_found, "there is no organisation ", org);
  const OrgId principal = records.orgs.principal_of(org);
  return {records.quotas.sandbox_usage(principal) +
              ResourceUsage{.storage_mib = records.quotas.other_storage_mib(principal)},
          records.quotas.get(principal).or_else(defaults_)};
}

Task<Quotas::QuotaStatus> Quotas::status(OrgId org) {
  co_return co_await store_.read([&](Records& records) { return status_of(records, org); });
}

Task<Quotas::QuotaStatus> Quotas::set(OrgId org, Quota quota) {
  validate(quota);
  co_return co_await store_.write([&](Records& records) {
    if (records.orgs.find(org)) records.quotas.save(org, quota);
    return status_of(records, org);
  });
}

}  // namespace space::control
