#pragma once

#include <map>

#include "base/error.hpp"
#include "store/connection.hpp"
#include "store/query_cache.hpp"

struct pg_conn;
struct pg_result;

namespace space::store {

// Round trips are what a write costs, and every server's writes wait for them. So posted statements
// go in a pipeline with the next query, and a transaction asks no question twice.
class Postgres final : public Connection {
 public:
  // Throws, naming --database-url, if it cannot connect.
  explicit Postgres(std::string url);

  std::vector<Row> run(const std::string& sql, std::span<const Cell> parameters) override;
  void post(const std::string& sql, std::span<const Cell> parameters) override;
  void flush() override;
  void run_script(const char* sql) override;
  void begin(Access access) override;
  bool in_transaction() const override;
  void vacuum() override;
  std::string adapt_schema(std::string sql) const override;

  void reconnect();
  int socket() const;
  // The payloads that have come from other connections, on any channel.
  std::vector<std::string> take_notifications();

 private:
  using Result = std::unique_ptr<pg_result, void (*)(pg_result*)>;

  struct PostedStatement {
    std::string statement;
    Row parameters;
  };

  std::string prepare(const std::string& sql);
  void send(const PostedStatement& call);
  Result run_pipeline();  // The result of the last call.
  Result checked(pg_result* result) const;
  Error last_error(std::string_view sql_state) const;

  std::string url_;
  std::shared_ptr<pg_conn> handle_;
  std::map<std::string, std::string> prepared_;  // The name of each statement, by its text.
  std::vector<PostedStatement> posted_;
  QueryCache cache_;
};

}  // namespace space::store
