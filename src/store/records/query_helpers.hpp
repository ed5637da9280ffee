// Parts of queries that several classes in this folder share.
#pragma once

#include "store/records/listing.hpp"
#include "store/rows.hpp"

namespace space::store {

// Returns the exclusive upper bound for a page in descending order of id. For the first page,
// `after` is empty and the bound is "z", which sorts after every id.
inline std::string id_bound(const std::string& after) { return after.empty() ? "z" : after; }

// `source` is a table's name, optionally followed by a WHERE clause.
inline StateCounts count_rows_by_state(Connection& db, std::string_view source) {
  StateCounts counts;
  for (Row& row : run(db, cat("SELECT state, COUNT(*) FROM ", source, " GROUP BY state")))
    counts[from_cell<std::string>(row.at(0))] = from_cell<int64_t>(row.at(1));
  return counts;
}

// Returns the ids of the rows whose `spec` holds unencrypted environment variables.
template <class SomeId>
std::vector<SomeId> select_plaintext_env(Connection& db, std::string_view table) {
  return column<SomeId>(db, cat("SELECT id FROM ", table, R"( WHERE spec LIKE '%"env":{"%')"));
}

constexpr size_t kListingBatch = 32;

// Reads up to `limit` records with bounded memory. A record's environment variables and arguments
// can take megabytes, and no listing shows them, so the records are read in small batches and
// `strip` drops those fields. `fetch(last, count)` returns the `count` records that follow `last`,
// which is null for the first batch.
template <class T, class Fetch>
std::vector<T> read_listing(size_t limit, void (*strip)(T&), const Fetch& fetch) {
  std::vector<T> listed;
  while (listed.size() < limit) {
    const size_t count = std::min(kListingBatch, limit - listed.size());
    std::vector<T> batch = fetch(listed.empty() ? nullptr : &listed.back(), count);
    for (T& record : batch) strip(listed.emplace_back(std::move(record)));
    if (batch.size() < count) break;
  }
  return listed;
}

}  // namespace space::store
