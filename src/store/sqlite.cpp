#include <map>

#include <sqlite3.h>

#include "base/ballast.hpp"
#include "base/defer.hpp"
#include "base/error.hpp"
#include "store/connection.hpp"

namespace space::store {
namespace {

int bind_cell(sqlite3_stmt* statement, int index, const Cell& cell) {
  if (const auto* number = std::get_if<int64_t>(&cell))
    return sqlite3_bind_int64(statement, index, *number);
  if (const auto* text = std::get_if<std::string>(&cell)) {
    return sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  return sqlite3_bind_null(statement, index);
}

Cell read_cell(sqlite3_stmt* statement, int column) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) return sqlite3_column_int64(statement, column);
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
  return std::string(text, sqlite3_column_bytes(statement, column));
}

class Sqlite final : public Connection {
 public:
  explicit Sqlite(const fs::path& file);
  ~Sqlite() override;

  std::vector<Row> run(const std::string& sql, std::span<const Cell> parameters) override;
  void run_script(const char* sql) override;
  void begin(Access access) override {
    // On a full disk, free some reserved space first, so that a delete can still be recorded.
    if (access == Access::write) draw_on_ballast(fs::absolute(file_).parent_path(), kMiB);
    run(access == Access::write ? "BEGIN IMMEDIATE" : "BEGIN", {});
  }
  void commit() override { run("COMMIT", {}); }
  bool in_transaction() const override;
  bool is_embedded() const override { return true; }
  void set_sync(Sync sync) override {
    if (sync == sync_) return;
    run_script(sync == Sync::now ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
    sync_ = sync;
  }
  void prepare_for(Access access) override;
  void vacuum() override;

 private:
  void preallocate_wal();
  [[noreturn]] void fail() const;

  fs::path file_;
  sqlite3* handle_ = nullptr;
  Sync sync_ = Sync::now;
  std::map<std::string, sqlite3_stmt*> prepared_;
};

void Sqlite::prepare_for(Access access) {
  if (access == Access::read) return run_script("PRAGMA query_only = ON");
  begin(access);
  preallocate_wal();
  run_script("COMMIT");
}

void Sqlite::vacuum() {
  run_script("VACUUM");
  // The write-ahead log keeps old versions of pages until it is truncated.
  if (sqlite3_wal_checkpoint_v2(handle_, "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr) !=
      SQLITE_OK)
    fail();
  prepare_for(Access::write);
}

Sqlite::Sqlite(const fs::path& file) : file_(file) {
  // SQLite would create the file world-readable. Its WAL and shared-memory files copy this mode.
  if (!fs::exists(file)) open_file(file, O_WRONLY | O_CREAT, 0600);
  try {
    constexpr int kFlags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(file.c_str(), &handle_, kFlags, nullptr) != SQLITE_OK) fail();
    // synchronous is FULL because HTTP 202 promises that the request survives a power cut.
    // secure_delete zeroes deleted data, which would otherwise stay in free pages.
    run_script(
        "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;");
  } catch (const Error&) {
    sqlite3_close(handle_);
    throw;
  }
}

Sqlite::~Sqlite() {
  for (const auto& [sql, statement] : prepared_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

std::vector<Row> Sqlite::run(const std::string& sql, std::span<const Cell> parameters) {
  sqlite3_stmt*& statement = prepared_[sql];
  if (statement == nullptr &&
      sqlite3_prepare_v3(handle_, sql.c_str(), -1, SQLITE_PREPARE_PERSISTENT, &statement,
                         nullptr) != SQLITE_OK) {
    fail();
  }
  const Defer reset{[statement] { sqlite3_reset(statement); }};
  for (int index = 0; const Cell& cell : parameters) {
    if (bind_cell(statement, ++index, cell) != SQLITE_OK) fail();
  }
  std::vector<Row> rows;
  while (true) {
    const int status = sqlite3_step(statement);
    if (status == SQLITE_DONE) break;
    if (status != SQLITE_ROW) fail();
    Row& row = rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(statement); ++i)
      row.push_back(read_cell(statement, i));
  }
  return rows;
}

void Sqlite::run_script(const char* sql) {
  if (sqlite3_exec(handle_, sql, nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

// Extends the write-ahead log (WAL) with zeros in advance. A commit that grows the file has to wait
// for the file system's journal, and so for unrelated writes to the same disk. The zeros are
// harmless, because SQLite ignores whatever follows the last valid frame.
void Sqlite::preallocate_wal() {
  constexpr int64_t kWalBytes = 6 * kMiB;  // SQLite starts reusing the WAL at about 4 MiB.
  sqlite3_file* log = nullptr;
  sqlite3_int64 size = 0;
  sqlite3_file_control(handle_, "main", SQLITE_FCNTL_JOURNAL_POINTER, static_cast<void*>(&log));
  if (log == nullptr || log->pMethods == nullptr ||
      log->pMethods->xFileSize(log, &size) != SQLITE_OK)
    return;
  const std::string zeros(4 * kKiB, '\0');
  // If the disk is full, the WAL just stays shorter.
  while (size < kWalBytes &&
         log->pMethods->xWrite(log, zeros.data(), static_cast<int>(zeros.size()), size) ==
             SQLITE_OK)
    size += std::ssize(zeros);
  log->pMethods->xSync(log, SQLITE_SYNC_NORMAL);
}

bool Sqlite::in_transaction() const { return sqlite3_get_autocommit(handle_) == 0; }

void Sqlite::fail() const {
  const int code = sqlite3_errcode(handle_);
  const bool is_transient = code == SQLITE_FULL || code == SQLITE_BUSY || code == SQLITE_IOERR;
  throw Error(is_transient ? Code::unavailable : Code::internal, "the database ", file_, ": ",
              sqlite3_errmsg(handle_));
}

}  // namespace

std::unique_ptr<Connection> open_sqlite(const fs::path& file) {
  return std::make_unique<Sqlite>(file);
}

}  // namespace space::store
