#pragma once

#include <map>

#include "base/error.hpp"
#include "store/connection.hpp"

struct pg_conn;
struct pg_result;

namespace space::store {

class Postgres final : public Connection {
 public:
  // Throws, naming --database-url, if it cannot connect.
  explicit Postgres(std::string url);

  std::vector<Row> run(const std::string& sql, std::span<const Cell> parameters) override;
  void run_script(const char* sql) override;
  void begin(Access access) override;
  bool in_transaction() const override;
  std::string adapt_schema(std::string sql) const override;

  void reconnect();
  int socket() const;
  // The payloads that have come from other connections, on any channel.
  std::vector<std::string> take_notifications();

 private:
  using Result = std::unique_ptr<pg_result, void (*)(pg_result*)>;

  Result checked(pg_result* result) const;
  Error failure(std::string_view sql_state) const;

  std::string url_;
  std::shared_ptr<pg_conn> handle_;
  std::map<std::string, std::string> prepared_;  // The name of each statement, by its text.
};

}  // namespace space::store
