#pragma once

#include "store/store.hpp"

namespace space::control {

// Reads sandboxes, operations and the audit log across all organisations, for the admin API and for
// metrics.
class Overview {
 public:
  struct AuditEntry : AuditEvent {
    std::optional<std::string> key_name;  // Unset for a login, or if the key's user is deleted.
  };

  explicit Overview(store::Store& store) : store_(store) {}

  Task<std::vector<Sandbox>> sandboxes(std::string after, size_t limit);
  Task<Sandbox> sandbox(SandboxId id);
  Task<std::vector<Operation>> operations(std::string after, size_t limit);
  Task<Operation> operation(OperationId id);

  // Saves an audit event, replacing any that has the same id.
  Task<> record(AuditEvent event);
  // Records a wrong password. Anyone can cause these, so only some in each minute are kept, and
  // the next one that is kept counts those that were not.
  Task<> record_failed_login(AuditEvent event, std::string email);
  Task<std::vector<AuditEntry>> audit_events(store::Position after, size_t limit);

  // Keeps the installation-wide gauges up to date for metrics scrapes, until cancelled.
  Task<> export_gauges();

 private:
  Task<> sample();

  store::Store& store_;
  Time failures_since_;
  int64_t recent_failures_ = 0;
  int64_t unrecorded_failures_ = 0;
};

}  // namespace space::control
