#pragma once

#include "store/store.hpp"

namespace space::control {

// Enforces each organisation's resource quota, and the limit on sandboxes that wait for a machine.
// The checks run inside the transaction that makes the change, so concurrent requests cannot exceed
// a limit together.
class Quotas {
 public:
  struct QuotaStatus {
    ResourceUsage held;
    Quota limits;
  };

  // No more sandboxes may queue for a machine once their organisation has `queue_limit` waiting, or
  // all organisations together have four times that.
  Quotas(store::Store& store, Quota defaults, int64_t queue_limit)
      : store_(store), defaults_(defaults), queue_limit_(queue_limit) {}

  // Throws Code::quota_exceeded if `more` does not fit in the organisation's quota, or
  // Code::no_capacity if too many sandboxes are waiting to start.
  void require_room(store::Records& records, const OrgId& org, const ResourceUsage& more) const;

  // Throws if the storage quota is used up. This is the check for things, such as images, whose
  // size is known only once they have been made.
  void require_storage_left(store::Records& records, const OrgId& org) const {
    require_room(records, org, {.storage_mib = 1});
  }

  // Like `require_room`, but returns the quota error instead of throwing it, and ignores the limit
  // on waiting sandboxes. Returns nullopt if `more` fits.
  std::optional<Error> check_room(store::Records& records, const OrgId& org,
                                  const ResourceUsage& more) const;

  QuotaStatus status_of(store::Records& records, const OrgId& org) const;
  Task<QuotaStatus> status(OrgId org);
  // Replaces the organisation's quota. Limits that `quota` leaves unset take the server's defaults.
  Task<QuotaStatus> set(OrgId org, Quota quota);

 private:
  store::Store& store_;
  Quota defaults_;
  int64_t queue_limit_;
};

}  // namespace space::control
