#pragma once

#include "model/audit.hpp"
#include "store/records/listing.hpp"

namespace space::store {

class Connection;

// Queries on the audit log.
class AuditRecords {
 public:
  explicit AuditRecords(Connection& db) : db_(db) {}

  void save(const AuditEvent& event);
  void remove(const AuditEventId& id);
  // Returns one page of events, newest first.
  std::vector<AuditEvent> list(const Position& after, size_t limit);
  // Removes the events that are older than AuditEvent::kRetention at `time`.
  void remove_expired(Time time);

 private:
  Connection& db_;
};

}  // namespace space::store
