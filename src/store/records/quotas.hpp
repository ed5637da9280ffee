#pragma once

#include "model/quota.hpp"

namespace space::store {

class Connection;

// Queries on quotas and on the usage that counts against them. A `principal` is an organisation
// together with its federated subjects (see OrgRecords::principal_of).
class QuotaRecords {
 public:
  explicit QuotaRecords(Connection& db) : db_(db) {}

  void save(const OrgId& org, const Quota& quota);
  // Returns the organisation's own quota, which is empty if none has been set.
  Quota get(const OrgId& org);
  // Returns what the principal's sandboxes use. These are running totals, which spares a quota
  // check from reading every sandbox.
  ResourceUsage sandbox_usage(const OrgId& principal);
  // Adjusts the running totals. SandboxRecords::save calls this on every change.
  void add_sandbox_usage(const OrgId& org, const ResourceUsage& change);
  // Returns the storage of the principal's volumes and images, and of its snapshots other than the
  // deleted ones and the internal ones for a suspend or a fork.
  int64_t other_storage_mib(const OrgId& principal);
  // Returns how many sandboxes, of all organisations, are waiting for a machine.
  int64_t count_starting();

 private:
  Connection& db_;
};

}  // namespace space::store
