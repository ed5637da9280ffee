#pragma once

#include <map>

#include "base/error.hpp"
#include "store/connection.hpp"
#include "store/query_cache.hpp"

struct pg_conn;
struct pg_result;

namespace space::store {

// A connection to PostgreSQL. The main cost of a write is its round trips, during which it holds
// the write lock that all servers share. So posted statements are pipelined with the next query,
// and a transaction caches the results of its queries.
class Postgres final : public Connection {
 public:
  // Throws an error that names --database-url if the connection fails.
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
  // Returns the NOTIFY payloads that have arrived from other connections, on any channel.
  std::vector<std::string> take_notifications();

 private:
  using Result = std::unique_ptr<pg_result, void (*)(pg_result*)>;

  struct PostedStatement {
    std::string statement;
    Row parameters;
  };

  std::string prepare(const std::string& sql);
  void send(const PostedStatement& call);
  Result run_pipeline();  // Sends the posted statements, and returns the result of the last one.
  // Takes ownership of `result`, and throws if it reports an error.
  Result checked(pg_result* result) const;
  Error last_error(std::string_view sql_state) const;

  std::string url_;
  std::shared_ptr<pg_conn> handle_;
  std::map<std::string, std::string> prepared_;  // Prepared statements' names, by their SQL.
  std::vector<PostedStatement> posted_;
  QueryCache cache_;
};

}  // namespace space::store
