#pragma once

#include "store/store.hpp"

namespace space::control {

// The whole installation, across organisations, as only its admins and its metrics see it.
class Overview {
 public:
  explicit Overview(store::Store& store) : store_(store) {}

  Task<std::vector<Sandbox>> sandboxes(std::string after, size_t limit);
  Task<Sandbox> sandbox(SandboxId id);
  Task<std::vector<Operation>> operations(std::string after, size_t limit);
  Task<Operation> operation(OperationId id);

  // Adds it, or replaces the one with its id.
  Task<> record(AuditEvent event);
  Task<std::vector<AuditEvent>> audit_events(store::Position after, size_t limit);

  // Until cancelled.
  Task<> export_gauges();

 private:
  Task<> sample();

  store::Store& store_;
};

}  // namespace space::control
