#pragma once

#include "store/store.hpp"

namespace space::control {

// What each organisation may hold, and how many sandboxes may wait for a machine. The checks run in
// the transaction that makes the change, so no race gets past them.
class Quotas {
 public:
  struct QuotaStatus {
    ResourceUsage held;
    Quota limits;
  };

  // Each organisation may have `queue_limit` sandboxes waiting, and all together four times that.
  Quotas(store::Store& store, Quota defaults, int64_t queue_limit)
      : store_(store), defaults_(defaults), queue_limit_(queue_limit) {}

  // Throws Code::quota_exceeded, or Code::no_capacity for a queue that is full.
  void require_room(store::Records& records, const OrgId& org, const ResourceUsage& more) const;

  // For what has no size until it is made.
  void require_storage_left(store::Records& records, const OrgId& org) const {
    require_room(records, org, {.storage_mib = 1});
  }

  // The first of those, as a value.
  std::optional<Error> check_room(store::Records& records, const OrgId& org,
                                  const ResourceUsage& more) const;

  Task<QuotaStatus> status(OrgId org);
  // What it leaves out takes the default.
  Task<QuotaStatus> set(OrgId org, Quota quota);

 private:
  QuotaStatus status_of(store::Records& records, const OrgId& org) const;

  store::Store& store_;
  Quota defaults_;
  int64_t queue_limit_;
};

}  // namespace space::control
