#pragma once

#include <map>
#include <unordered_map>

#include "store/connection.hpp"

namespace space::store {

// What one transaction has read. Nothing else changes what it sees, since a reader has one instant
// and a writer has the lock. So it need not ask twice, unless it has written to that table since.
class QueryCache {
 public:
  const std::vector<Row>* find(const std::string& sql, const Row& parameters) const;
  // Of a query that has a row at most. A longer answer is rarely wanted twice.
  void insert(const std::string& sql, const Row& parameters, const std::vector<Row>& rows);
  // Before each statement that goes to the database.
  void invalidate_for(std::string_view sql);
  void clear() { by_query_.clear(); }

 private:
  std::unordered_map<std::string, std::map<Row, std::vector<Row>>> by_query_;
};

}  // namespace space::store
