#pragma once

#include "store/store.hpp"

namespace space::control {

// Reads sandboxes, operations and the audit log across all organisations, for the admin API and for
// metrics.
class Overview {
 public:
  explicit Overview(store::Store& store) : store_(store) {}

  Task<std::vector<Sandbox>> sandboxes(std::string after, size_t limit);
  Task<Sandbox> sandbox(SandboxId id);
  Task<std::vector<Operation>> operations(std::string after, size_t limit);
  Task<Operation> operation(OperationId id);

  // Saves an audit event, replacing any that has the same id.
  Task<> record(AuditEvent event);
  Task<std::vector<AuditEvent>> audit_events(store::Position after, size_t limit);

  // Keeps the installation-wide gauges up to date for metrics scrapes, until cancelled.
  Task<> export_gauges();

 private:
  Task<> sample();

  store::Store& store_;
};

}  // namespace space::control
