#pragma once

#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/files.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace space::store {

using Cell = std::variant<std::monostate, int64_t, std::string>;
using Row = std::vector<Cell>;

// One connection to the database, for one thread. Values only ever travel as parameters (?1, ?2).
class Connection {
 public:
  explicit Connection(const fs::path& file);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // One statement, which stays prepared.
  std::vector<Row> run(const std::string& sql, std::span<const Cell> parameters = {});
  // Any number of statements.
  void run_script(const char* sql);
  bool in_transaction() const;
  // Inside a write transaction.
  void grow_log();

 private:
  [[noreturn]] void fail() const;

  fs::path file_;
  sqlite3* handle_ = nullptr;
  std::map<std::string, sqlite3_stmt*> prepared_;
};

}  // namespace space::store
