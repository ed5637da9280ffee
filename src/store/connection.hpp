#pragma once

#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/files.hpp"

namespace space::store {

using Cell = std::variant<std::monostate, int64_t, std::string>;
using Row = std::vector<Cell>;

// One connection to the database, for one thread. Each query is written once, in what SQLite and
// PostgreSQL have in common. Values only ever travel as parameters (?1, ?2).
class Connection {
 public:
  enum class Access : uint8_t { read, write };

  Connection() = default;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  // One statement, which stays prepared.
  virtual std::vector<Row> run(const std::string& sql, std::span<const Cell> parameters) = 0;
  // One whose answer is not needed. It may travel with the next, and a later call throw its error.
  virtual void post(const std::string& sql, std::span<const Cell> parameters) {
    run(sql, parameters);
  }
  // Returns once all that was posted has run.
  virtual void flush() {}
  // Any number of statements.
  virtual void run_script(const char* sql) = 0;
  // A reader sees one instant. A writer waits until no other is writing, in any process.
  virtual void begin(Access access) = 0;
  virtual bool in_transaction() const = 0;
  // Once, for a connection that will be used only in that way.
  virtual void prepare_for(Access /*access*/) {}
  // Rewrites the database's files, so that they keep no bytes of rows that were changed or deleted.
  // It is slow, and must be called outside a transaction.
  virtual void vacuum() = 0;
  // Statements that define tables, as this database needs them.
  virtual std::string adapt_schema(std::string sql) const { return sql; }
};

std::unique_ptr<Connection> open_sqlite(const fs::path& file);
// It connects again by itself when it has been cut off.
std::unique_ptr<Connection> open_postgres(const std::string& url);
// `location` is a PostgreSQL URL, or the absolute path of an SQLite file.
std::unique_ptr<Connection> open_database(const std::string& location);

}  // namespace space::store
