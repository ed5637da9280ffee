#include "store/records/audit.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<AuditEvent> kAuditEvents{"audit_events"};

}  // namespace

void AuditRecords::save(const AuditEvent& event) { kAuditEvents.save(db_, event); }

std::vector<AuditEvent> AuditRecords::list(const Position& after, size_t limit) {
  return kAuditEvents.all(
      db_, "WHERE (created_at, id) < (?1, ?2) ORDER BY created_at DESC, id DESC LIMIT ?3",
      after.created_at, after.id, limit);
}

void AuditRecords::remove(const AuditEventId& id) {
  run(db_, "DELETE FROM audit_events WHERE id = ?1", id);
}

void AuditRecords::remove_expired(Time time) {
  run(db_, "DELETE FROM audit_events WHERE created_at < ?1", time - AuditEvent::kRetention);
}

}  // namespace space::store
