#include "store/postgres.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "store/libpq.hpp"
#include "store/rows.hpp"

namespace space::store {

namespace {

// These timeouts limit how long one of our servers can hold the write lock, and so block the
// others, if it hangs or is disconnected in the middle of a write.
constexpr const char* kSessionSettings =
    "SET statement_timeout = '60s'; SET idle_in_transaction_session_timeout = '15s'";
// An advisory lock serialises the writes of all servers. Its key is "SPACE" in ASCII.
constexpr const char* kBeginWrite =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(357828756293)";

// Returns a parameter as text, or nullopt for NULL. PostgreSQL accepts only valid UTF-8 without NUL
// bytes, so other bytes are replaced.
std::optional<std::string> text_for_postgres(const Cell& cell) {
  if (const auto* number = std::get_if<int64_t>(&cell)) return cat(*number);
  const auto* text = std::get_if<std::string>(&cell);
  if (text == nullptr) return std::nullopt;
  std::string copy = *text;
  std::ranges::replace(copy, '\0', '\xff');
  return repair_utf8(std::move(copy));
}

Cell cell_at(const pg_result* result, int row, int column) {
  constexpr Oid kInt8 = 20;
  constexpr Oid kInt4 = 23;
  if (libpq().is_null(result, row, column) == 1) return {};
  std::string text = libpq().value(result, row, column);
  const Oid type = libpq().type(result, column);
  return type == kInt8 || type == kInt4 ? Cell{parse_number<int64_t>(text).value()}
                                        : Cell{std::move(text)};
}

}  // namespace

Postgres::Postgres(std::string url) : url_(std::move(url)) {
  // libpq's own error message would include the password.
  PQconninfoOption* parts = libpq().parse_url(url_.c_str(), nullptr);
  if (parts == nullptr || !url_.starts_with("postgres"))
    throw Error(Code::invalid_argument,
                "--database-url is not a URL such as postgresql://USER:PASSWORD@HOST/DATABASE");
  libpq().free_url(parts);
  try {
    reconnect();
  } catch (const Error& error) {
    throw Error(Code::unavailable, "check --database-url: ", error.what());
  }
}

void Postgres::reconnect() {
  // The URL comes last, so that it can override the other settings. "read-write" is required
  // because, after a failover, the old primary may still accept connections as a standby.
  constexpr std::array<const char*, 9> kNames{
      "connect_timeout",      "tcp_user_timeout", "keepalives_idle",
      "keepalives_interval",  "client_encoding",  "fallback_application_name",
      "target_session_attrs", "dbname",           nullptr};
  const std::array<const char*, 9> values{"3",     "10000",      "5",          "2",    "UTF8",
                                          "space", "read-write", url_.c_str(), nullptr};
  prepared_.clear();
  posted_.clear();
  handle_ = {libpq().connect(kNames.data(), values.data(), 1), libpq().finish};
  if (libpq().status(handle_.get()) != CONNECTION_OK) throw last_error({});
  libpq().set_notice_processor(handle_.get(), [](void*, const char*) {}, nullptr);
  run_script(kSessionSettings);
}

void Postgres::begin(Access access) {
  const char* sql =
      access == Access::write ? kBeginWrite : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
  // A connection that broke since the last transaction is noticed only when it is used. So try
  // BEGIN, and reconnect once if that fails.
  try {
    run_script(sql);
    return;
  } catch (const Error& error) {
    if (error.code() != Code::unavailable) throw;
  }
  reconnect();
  run_script(sql);
}

std::string Postgres::prepare(const std::string& sql) {
  if (const auto found = prepared_.find(sql); found != prepared_.end()) return found->second;
  flush();  // Run the posted statements first, so that errors are reported in statement order.
  const std::string name = cat('s', prepared_.size());
  std::string numbered = sql;
  std::ranges::replace(numbered, '?', '$');
  checked(libpq().prepare(handle_.get(), name.c_str(), numbered.c_str(), 0, nullptr));
  return prepared_[sql] = name;
}

void Postgres::post(const std::string& sql, std::span<const Cell> parameters) {
  constexpr size_t kMaxPosted = 256;
  if (posted_.size() == kMaxPosted) flush();
  cache_.invalidate_for(sql);
  PostedStatement call{prepare(sql), {parameters.begin(), parameters.end()}};
  posted_.push_back(std::move(call));
}

void Postgres::flush() {
  // Report a lost connection again, because whoever met it first may have caught the error. A
  // pipeline that was cut short leaves the status "active".
  const PGTransactionStatusType status = libpq().transaction_status(handle_.get());
  if (status == PQTRANS_UNKNOWN || status == PQTRANS_ACTIVE) throw last_error({});
  if (!posted_.empty()) run_pipeline();
}

void Postgres::send(const PostedStatement& call) {
  std::vector<std::optional<std::string>> texts;
  std::ranges::transform(call.parameters, std::back_inserter(texts), text_for_postgres);
  std::vector<const char*> values;
  values.reserve(texts.size());
  for (const auto& text : texts) values.push_back(text ? text->c_str() : nullptr);
  if (libpq().send_prepared(handle_.get(), call.statement.c_str(), static_cast<int>(values.size()),
                            values.data(), nullptr, nullptr, 0) != 1)
    throw last_error({});
  // Sync after each statement, because only a sync starts PostgreSQL's
  // idle_in_transaction_session_timeout.
  if (libpq().sync_pipeline(handle_.get()) != 1) throw last_error({});
}

// If an exception leaves the connection in pipeline mode, the next BEGIN fails, and `begin` then
// reconnects.
Postgres::Result Postgres::run_pipeline() {
  const std::vector<PostedStatement> calls = std::exchange(posted_, {});
  if (libpq().enter_pipeline(handle_.get()) != 1) throw last_error({});
  for (const PostedStatement& call : calls) send(call);

  const auto skip_result = [this] { libpq().clear(libpq().next_result(handle_.get())); };
  Result last{nullptr, libpq().clear};
  std::optional<Error> first;
  for (size_t left = calls.size(); left > 0; --left) {
    try {
      last = checked(libpq().next_result(handle_.get()));
    } catch (const Error& error) {
      if (!first) first = error;  // Later errors are only consequences of the first.
    }
    skip_result();  // The null that ends each statement's results.
    skip_result();  // The result of the sync.
  }
  const bool has_ended = libpq().exit_pipeline(handle_.get()) == 1;
  if (first) throw Error{*first};
  if (!has_ended) throw last_error({});
  return last;
}

std::vector<Row> Postgres::run(const std::string& sql, std::span<const Cell> parameters) {
  const Row key{parameters.begin(), parameters.end()};
  if (const std::vector<Row>* known = cache_.find(sql, key)) return *known;
  post(sql, parameters);
  const Result result = run_pipeline();

  std::vector<Row> rows(libpq().rows(result.get()));
  for (int index = 0; Row & row : rows) {
    for (int column = 0; column < libpq().columns(result.get()); ++column)
      row.push_back(cell_at(result.get(), index, column));
    ++index;
  }
  if (in_transaction()) cache_.insert(sql, key, rows);
  return rows;
}

void Postgres::run_script(const char* sql) {
  cache_.clear();
  flush();
  checked(libpq().exec(handle_.get(), sql));
}

bool Postgres::in_transaction() const {
  const PGTransactionStatusType status = libpq().transaction_status(handle_.get());
  return status == PQTRANS_INTRANS || status == PQTRANS_INERROR;
}

// ANALYZE replaces the planner's statistics, which hold samples of the old values.
void Postgres::vacuum() {
  for (const std::string& table : column<std::string>(
           *this,
           "SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = current_schema()"))
    run_script(cat("VACUUM (FULL, ANALYZE) ", table).c_str());
}

// Gives each TEXT column the "C" collation. Text then sorts by its bytes whatever the database's
// locale, as it does in SQLite and in our paging cursors.
std::string Postgres::adapt_schema(std::string sql) const {
  constexpr std::string_view kType = " TEXT";
  for (size_t at = 0; (at = sql.find(kType, at)) != std::string::npos;)
    sql.insert(at += kType.size(), R"( COLLATE "C")");
  return sql;
}

int Postgres::socket() const { return libpq().socket(handle_.get()); }

std::vector<std::string> Postgres::take_notifications() {
  if (libpq().consume_input(handle_.get()) != 1) throw last_error({});
  std::vector<std::string> payloads;
  while (PGnotify* notification = libpq().notifies(handle_.get())) {
    if (notification->be_pid != libpq().backend_pid(handle_.get()))
      payloads.emplace_back(notification->extra);
    libpq().free(notification);
  }
  return payloads;
}

Postgres::Result Postgres::checked(pg_result* result) const {
  Result owned{result, libpq().clear};
  const ExecStatusType status = libpq().result_status(result);
  if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) return owned;
  const char* state = libpq().error_field(result, PG_DIAG_SQLSTATE);
  throw last_error(state == nullptr ? "" : state);
}

Error Postgres::last_error(std::string_view sql_state) const {
  // The SQLSTATE classes that a retry may cure: no state or 08 (connection), 25 (a read-only
  // standby or an idle timeout), 40 (deadlock), 53 (out of resources), 55 (lock not available), 57
  // (shutdown or cancellation) and 58 (I/O error on the server).
  constexpr std::array<std::string_view, 8> kTransientClasses{"",   "08", "25", "40",
                                                              "53", "55", "57", "58"};
  // Keep only the first line of the message, because the others may quote stored values.
  const std::string_view report = libpq().error_message(handle_.get());
  const std::string message = cat("the database: ", report.substr(0, report.find('\n')));
  if (std::ranges::count(kTransientClasses, sql_state.substr(0, 2)) == 0)
    return Error(Code::internal, message);
  return Error(Code::unavailable, message).with("reason", "database_unavailable");
}

std::unique_ptr<Connection> open_postgres(const std::string& url) {
  return std::make_unique<Postgres>(url);
}

}  // namespace space::store
