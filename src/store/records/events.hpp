#pragma once

#include "model/event.hpp"

namespace space::store {

class Connection;

// Queries on events. Writes take turns, so a reader that has seen an event has been able to see
// every one with a lower sequence number.
class EventRecords {
 public:
  struct Query {
    std::vector<std::string> types;  // Empty for all of them.
    std::optional<SandboxId> sandbox;
    bool is_e2b = false;  // Selects only what E2B's API shows, and `types` are E2B's.
    int64_t after = 0;
    bool newest_first = false;
    size_t skip = 0;
  };

  explicit EventRecords(Connection& db) : db_(db) {}

  // Gives the event an id and the next sequence number.
  void add(const Event& event);
  std::vector<Event> list(const OrgId& org, const Query& query, size_t limit);
  // These return the sequence number of the oldest and the newest event that is kept, or 0.
  int64_t first(const OrgId& org);
  int64_t last(const OrgId& org);
  void remove_older_than(Time time);

 private:
  Connection& db_;
};

}  // namespace space::store
