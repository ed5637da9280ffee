#include "store/query_cache.hpp"

namespace space::store {

const std::vector<Row>* QueryCache::find(const std::string& sql, const Row& parameters) const {
  const auto query = by_query_.find(sql);
  if (query == by_query_.end()) return nullptr;
  const auto cached = query->second.find(parameters);
  return cached == query->second.end() ? nullptr : &cached->second;
}

void QueryCache::insert(const std::string& sql, const Row& parameters,
                        const std::vector<Row>& rows) {
  if (sql.starts_with("SELECT ") && rows.size() <= 1) by_query_[sql][parameters] = rows;
}

void QueryCache::invalidate_for(std::string_view sql) {
  if (sql.starts_with("SELECT ") || sql.starts_with("SAVEPOINT ") || sql.starts_with("RELEASE "))
    return;
  // The schema has no triggers or views, so an INSERT or an UPDATE changes only the table that it
  // names. Any other write clears the whole cache, because a DELETE may cascade.
  constexpr std::string_view kInsert = "INSERT INTO ";
  constexpr std::string_view kUpdate = "UPDATE ";
  if (!sql.starts_with(kInsert) && !sql.starts_with(kUpdate)) return clear();
  sql.remove_prefix(sql.starts_with(kInsert) ? kInsert.size() : kUpdate.size());
  const std::string_view table = sql.substr(0, sql.find_first_of(" ("));
  std::erase_if(by_query_,
                [&](const auto& query) { return query.first.find(table) != std::string::npos; });
}

}  // namespace space::store
