#include "store/transfer.hpp"

#include <span>
#include <vector>

#include "store/migrations.hpp"
#include "store/rows.hpp"

namespace space::store {

namespace {

int64_t copy_table(Connection& sqlite, Connection& target, const std::string& table) {
  const auto columns = column<std::string>(sqlite, "SELECT name FROM pragma_table_info(?1)", table);
  std::vector<std::string> placeholders;
  while (placeholders.size() < columns.size())
    placeholders.push_back(cat('?', placeholders.size() + 1));
  const std::string names = join(columns, ", ");
  const std::string select =
      cat("SELECT ", names, ", rowid FROM ", table, " WHERE rowid > ?1 ORDER BY rowid LIMIT 500");
  const std::string insert =
      cat("INSERT INTO ", table, " (", names, ") VALUES (", join(placeholders, ", "), ')');
  int64_t count = 0;
  for (int64_t last = 0;;) {
    const std::vector<Row> rows = run(sqlite, select, last);
    if (rows.empty()) return count;
    for (const Row& row : rows) target.run(insert, std::span{row}.first(columns.size()));
    last = std::get<int64_t>(rows.back().back());
    count += std::ssize(rows);
  }
}

}  // namespace

int64_t transfer(Connection& sqlite, Connection& target) {
  migrate(sqlite);
  migrate(target);
  sqlite.begin(Connection::Access::write);
  target.begin(Connection::Access::write);
  if (!run(target, "SELECT 1 FROM cluster").empty())
    throw Error(Code::conflict,
                "the database of --database-url has an installation already: name an empty one");
  int64_t count = 0;
  // Copy the tables in an order that satisfies their foreign keys. That is the order of creation,
  // except that in a database from version 0.1 `snapshots` was created after `sandboxes`, which
  // refers to it.
  for (const std::string& table :
       column<std::string>(sqlite,
                           "SELECT name FROM sqlite_master WHERE type = 'table' AND name <> "
                           "'migrations' AND name NOT LIKE 'sqlite%' "
                           "ORDER BY name <> 'orgs', name <> 'snapshots', rowid"))
    count += copy_table(sqlite, target, table);
  target.run_script("COMMIT");
  sqlite.run_script("COMMIT");
  return count;
}

}  // namespace space::store
