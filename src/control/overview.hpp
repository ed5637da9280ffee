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
  Task<> forget(AuditEventId id);
  // Records a wrong password, or with no `email` a wrong token. Anyone can cause these, so only
  // some in each minute are kept, and the next one that is kept counts those that were not. Each
  // account has its own share, so that noise cannot hide an attack on it.
  Task<> record_failed_login(AuditEvent event, std::optional<std::string> email);
  Task<std::vector<AuditEntry>> audit_events(store::Position after, size_t limit);

  // Keeps the installation-wide gauges up to date for metrics scrapes, until cancelled.
  Task<> export_gauges();

 private:
  struct FailedLogins {
    Time since;
    int64_t recent = 0;
    int64_t unrecorded = 0;
  };

  Task<> sample();

  store::Store& store_;
  std::map<std::string, FailedLogins> failed_logins_;  // By account, or by kind of failure.
};

}  // namespace space::control
