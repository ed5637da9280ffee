#pragma once

#include <map>
#include <unordered_map>

#include "store/connection.hpp"

namespace space::store {

// Caches query results for the length of one transaction. Other connections cannot change what a
// transaction sees, because a reader has a snapshot and a writer holds the global write lock. So a
// result stays valid until the transaction itself writes to a table that the query reads.
class QueryCache {
 public:
  // Returns the cached rows, or null.
  const std::vector<Row>* find(const std::string& sql, const Row& parameters) const;
  // Caches only a SELECT that returned at most one row. Longer results are rarely needed twice.
  void insert(const std::string& sql, const Row& parameters, const std::vector<Row>& rows);
  // Drops the results that `sql` may change. Call it before each statement that is sent.
  void invalidate_for(std::string_view sql);
  void clear() { by_query_.clear(); }

 private:
  std::unordered_map<std::string, std::map<Row, std::vector<Row>>> by_query_;
};

}  // namespace space::store
