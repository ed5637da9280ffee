#include "store/store.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "store/migrations.hpp"

namespace space::store {

// A connection, the thread that uses it, and the jobs that wait for it.
class Store::Lane {
 public:
  Lane(const fs::path& file, const char* begin) : connection_(file), begin_(begin) {}

  Connection& connection() { return connection_; }

  void push(const Job& job, Resume resume) {
    constexpr size_t kMostWaiting = 50'000;
    const std::scoped_lock lock{mutex_};
    if (waiting_.size() >= kMostWaiting) {
      resume(std::make_exception_ptr(Error(Code::unavailable, "the database is too far behind")));
      return;
    }
    waiting_.push_back({&job, std::move(resume)});
    arrived_.notify_one();
  }

 private:
  struct Entry {
    const Job* job;
    Resume resume;
    std::exception_ptr error;
  };

  void serve(const std::stop_token& stop) {
    for (;;) {
      std::vector<Entry> batch;
      {
        std::unique_lock lock{mutex_};
        if (!arrived_.wait(lock, stop, [this] { return !waiting_.empty(); })) return;
        batch.swap(waiting_);
      }
      try {
        run_batch(batch);
      } catch (...) {
        for (Entry& entry : batch) entry.error = std::current_exception();
      }
      for (Entry& entry : batch) entry.resume(std::move(entry.error));
    }
  }

  void run_batch(std::vector<Entry>& batch) {
    if (connection_.in_transaction()) connection_.run("ROLLBACK");  // Left by a failed commit.
    connection_.run(begin_);
    Records records{connection_};
    for (Entry& entry : batch) {
      connection_.run("SAVEPOINT job");
      try {
        (*entry.job)(records);
      } catch (...) {
        // A full disk makes SQLite abandon the whole transaction, other jobs included.
        if (!connection_.in_transaction()) throw;
        entry.error = std::current_exception();
        connection_.run("ROLLBACK TO job");
      }
      connection_.run("RELEASE job");
    }
    connection_.run("COMMIT");
  }

  Connection connection_;
  std::string begin_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::vector<Entry> waiting_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

Store::Store(const fs::path& file) : writer_(std::make_unique<Lane>(file, "BEGIN IMMEDIATE")) {
  migrate(writer_->connection());
  writer_->connection().run("BEGIN IMMEDIATE");
  Records{writer_->connection()}.count_sandboxes_if_uncounted();
  writer_->connection().grow_log();
  writer_->connection().run("COMMIT");
  reader_ = std::make_unique<Lane>(file, "BEGIN");
  reader_->connection().run_script("PRAGMA query_only = ON");
}

Store::~Store() = default;

Task<> Store::run_on(Lane& lane, Job job) {
  co_await hand_off([&](Resume resume) { lane.push(job, std::move(resume)); });
}

}  // namespace space::store
