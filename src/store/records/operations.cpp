#include "store/records/operations.hpp"

#include "store/records/query_helpers.hpp"
#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Operation> kOperations{"operations"};
const Table<OperationEvent> kEvents{"operation_events", "operation_id, sequence"};

}  // namespace

void OperationRecords::save(const Operation& operation) { kOperations.save(db_, operation); }

std::optional<Operation> OperationRecords::find(const OperationId& id) {
  return kOperations.one(db_, "WHERE id = ?1", id);
}

std::vector<Operation> OperationRecords::open_for(const SandboxId& sandbox) {
  return kOperations.all(db_, "WHERE sandbox_id = ?1 AND completed_at IS NULL ORDER BY ordinal",
                         sandbox);
}

std::vector<Operation> OperationRecords::open_mentioning(const OrgId& org,
                                                         const std::string& pattern) {
  return kOperations.all(db_, "WHERE org_id = ?1 AND completed_at IS NULL AND arguments LIKE ?2",
                         org, pattern);
}

std::vector<Operation> OperationRecords::list_all(const std::string& after, size_t limit) {
  return kOperations.all(db_, "WHERE id < ?1 ORDER BY id DESC LIMIT ?2", id_bound(after), limit);
}

StateCounts OperationRecords::count_open_by_state() {
  return count_rows_by_state(db_, "operations WHERE completed_at IS NULL");
}

int64_t OperationRecords::next_ordinal(const SandboxId& sandbox) {
  return column<int64_t>(
             db_, "SELECT COALESCE(MAX(ordinal), 0) + 1 FROM operations WHERE sandbox_id = ?1",
             sandbox)
      .at(0);
}

void OperationRecords::add_event(const OperationId& operation, EventType type,
                                 const json::value& detail) {
  post(db_,
       "INSERT INTO operation_events (operation_id, sequence, type, detail, created_at) VALUES "
       "(?1, (SELECT COUNT(*) + 1 FROM operation_events WHERE operation_id = ?1), ?2, ?3, ?4)",
       operation, type, detail, now());
}

std::vector<OperationEvent> OperationRecords::events(const OperationId& operation, int64_t after,
                                                     size_t limit) {
  return kEvents.all(db_, "WHERE operation_id = ?1 AND sequence > ?2 ORDER BY sequence LIMIT ?3",
                     operation, after, limit);
}

std::vector<OperationEvent> OperationRecords::events_for_sandbox(const SandboxId& sandbox) {
  return kEvents.all(db_,
                     "WHERE operation_id IN (SELECT id FROM operations WHERE sandbox_id = ?1) "
                     "ORDER BY created_at, sequence",
                     sandbox);
}

void OperationRecords::remove_completed(Time before) {
  run(db_, "DELETE FROM operations WHERE completed_at < ?1", before);
}

}  // namespace space::store
