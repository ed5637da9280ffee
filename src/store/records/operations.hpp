#pragma once

#include "model/operation.hpp"
#include "store/records/listing.hpp"

namespace space::store {

class Connection;

// Queries on operations and their events. An operation is open until it has completed.
class OperationRecords {
 public:
  explicit OperationRecords(Connection& db) : db_(db) {}

  void save(const Operation& operation);
  std::optional<Operation> find(const OperationId& id);
  // Returns the sandbox's open operations, oldest first.
  std::vector<Operation> open_for(const SandboxId& sandbox);
  // Returns the organisation's open operations whose arguments, as JSON text, match the SQL LIKE
  // `pattern`.
  std::vector<Operation> open_mentioning(const OrgId& org, const std::string& pattern);
  // Returns one page of the operations of all organisations, in descending order of id (roughly
  // newest first). `after` is the last id of the previous page, or empty.
  std::vector<Operation> list_all(const std::string& after, size_t limit);
  StateCounts count_open_by_state();
  // Returns the position that a new operation takes in the sandbox's queue, counted from 1.
  int64_t next_ordinal(const SandboxId& sandbox);
  void add_event(const OperationId& operation, EventType type, const json::value& detail);
  // Returns the operation's events whose sequence number is greater than `after`, in order.
  std::vector<OperationEvent> events(const OperationId& operation, int64_t after, size_t limit);
  // Returns the events of all the sandbox's operations, oldest first.
  std::vector<OperationEvent> events_for_sandbox(const SandboxId& sandbox);
  void remove_completed(Time before);

 private:
  Connection& db_;
};

}  // namespace space::store
