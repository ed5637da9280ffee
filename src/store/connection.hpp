#pragma once

#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/files.hpp"

namespace space::store {

// One value in a row: NULL, an integer or text.
using Cell = std::variant<std::monostate, int64_t, std::string>;
using Row = std::vector<Cell>;

// When a write becomes durable. After a commit with `later`, every reader sees the change and it
// survives a crash of the server. It survives a power cut once any later change has been synced.
enum class Sync : uint8_t { now, later };

// One connection to the database, for use by one thread. Each query is written once, in the SQL
// that SQLite and PostgreSQL have in common. Values are always bound as parameters (?1, ?2), and
// never spliced into the SQL.
class Connection {
 public:
  enum class Access : uint8_t { read, write };

  Connection() = default;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  // Runs one statement and returns its rows. The statement stays prepared for the next call.
  virtual std::vector<Row> run(const std::string& sql, std::span<const Cell> parameters) = 0;
  // Runs a statement whose result is not needed. The statement may be queued and sent together with
  // a later one, so a later call may throw its error.
  virtual void post(const std::string& sql, std::span<const Cell> parameters) {
    run(sql, parameters);
  }
  // Returns once every posted statement has run.
  virtual void flush() {}
  // Runs any number of statements, without parameters.
  virtual void run_script(const char* sql) = 0;
  // Begins a transaction. A read transaction sees a consistent snapshot of the database. A write
  // transaction waits until no other write transaction is open, in any process.
  virtual void begin(Access access) = 0;
  virtual void commit() { run_script("COMMIT"); }
  virtual bool in_transaction() const = 0;
  // Returns whether the database runs inside this process, so that a query needs no round trip.
  virtual bool is_embedded() const { return false; }
  // Applies to the transactions that begin from now on. Only an embedded database honours `later`.
  virtual void set_sync(Sync /*sync*/) {}
  // Tunes a connection that will only read, or that will be the writer. Call it once.
  virtual void prepare_for(Access /*access*/) {}
  // Rewrites the database's files, so that they keep no bytes of rows that were changed or deleted.
  // It is slow, and must be called outside a transaction.
  virtual void vacuum() = 0;
  // Returns the schema statements `sql`, rewritten as this kind of database needs them.
  virtual std::string adapt_schema(std::string sql) const { return sql; }
};

std::unique_ptr<Connection> open_sqlite(const fs::path& file);
// The connection reconnects by itself, at the next transaction, if it has been lost.
std::unique_ptr<Connection> open_postgres(const std::string& url);
// `location` is a PostgreSQL URL, or the absolute path of an SQLite file.
std::unique_ptr<Connection> open_database(const std::string& location);

}  // namespace space::store
