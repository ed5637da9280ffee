#pragma once

#include "model/search_terms.hpp"
#include "store/records/listing.hpp"

namespace space::store {

class Connection;

// Queries on sandboxes.
class SandboxRecords {
 public:
  explicit SandboxRecords(Connection& db) : db_(db) {}

  // Also updates the organisation's usage totals (see QuotaRecords) and the search index.
  void save(const Sandbox& sandbox);
  // Like `save`, for a sandbox that is not stored yet.
  void add(const Sandbox& sandbox);
  // Adds every sandbox to the search index.
  void build_index();
  // Also returns a deleted sandbox, until it is purged.
  std::optional<Sandbox> find(const SandboxId& id);
  // What a listing asks for: sandboxes that are not deleted, have all the terms, and satisfy
  // `matches`. The listing reads only sandboxes that have the rarest of the terms.
  struct Query {
    SearchTerms terms;
    std::function<bool(const Sandbox&)> matches;
    Time created_since;
    bool oldest_first = false;
  };
  // Returns one page of the organisation's sandboxes. The results lack their environment variables,
  // so they must not be saved.
  std::vector<Sandbox> list(const OrgId& org, const Query& query, Position after, size_t limit);
  // Like `list`, for all organisations, in descending order of id (roughly newest first). `after`
  // is the last id of the previous page, or empty.
  std::vector<Sandbox> list_all(const std::string& after, size_t limit);
  // Does not count deleted sandboxes.
  StateCounts count_by_state();
  // Returns the sandboxes that have an open operation, followed by all others that are not deleted.
  std::vector<SandboxId> ids_to_reconcile();
  std::vector<SandboxId> ids_with_open_operations();
  std::vector<SandboxId> ids_on_node(const NodeId& node);
  // Returns the sandboxes that are assigned to a node and have not stopped or failed.
  std::vector<SandboxId> ids_with_machines();
  // Returns the sandboxes whose environment variables version 0.1 stored unencrypted.
  std::vector<SandboxId> ids_with_plaintext_env();
  // Removes the sandboxes that were deleted before the given time, with their operations, sessions
  // and ports.
  void remove_deleted(Time before);

 private:
  void write(const Sandbox& sandbox, const std::optional<Sandbox>& before);

  Connection& db_;
};

}  // namespace space::store
