#include "store/store.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/log.hpp"
#include "store/migrations.hpp"

namespace space::store {

namespace {

std::exception_ptr exception_from(const auto& work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

// A connection, the thread that uses it, and a queue of jobs. The thread takes all queued jobs as
// one batch, and runs them in one transaction.
class Store::ConnectionThread {
 public:
  ConnectionThread(std::unique_ptr<Connection> connection, Connection::Access access, Job guard)
      : connection_(std::move(connection)), access_(access), guard_(std::move(guard)) {
    connection_->prepare_for(access);
  }

  void push(const Job& job, Resume resume) {
    constexpr size_t kMaxWaiting = 50'000;
    const std::scoped_lock lock{mutex_};
    if (waiting_.size() >= kMaxWaiting) {
      resume(std::make_exception_ptr(Error(Code::unavailable, "the database is too far behind")));
      return;
    }
    waiting_.push_back({&job, std::move(resume)});
    arrived_.notify_one();
  }

  int64_t waiting() {
    const std::scoped_lock lock{mutex_};
    return std::ssize(waiting_);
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
        roll_back();
      }
      for (Entry& entry : batch) entry.resume(std::move(entry.error));
    }
  }

  void run_batch(std::vector<Entry>& batch) {
    Connection& db = *connection_;
    db.begin(access_);
    Records records{db};
    if (guard_) guard_(records);
    // A savepoint lets one job fail without the rest of its batch. Each write gets its own. Reads
    // have nothing to undo, so they share one.
    const bool writes = access_ == Connection::Access::write;
    if (!writes) db.post("SAVEPOINT job", {});
    for (Entry& entry : batch) {
      entry.error = exception_from([&] {
        if (writes) db.post("SAVEPOINT job", {});
        (*entry.job)(records);
        if (writes) db.post("RELEASE job", {});
      });
      if (auto earlier = exception_from([&] { db.flush(); })) entry.error = std::move(earlier);
      if (!entry.error) continue;
      // A full disk or a lost connection aborts the whole transaction, so every job fails.
      if (!db.in_transaction()) std::rethrow_exception(entry.error);
      db.run_script(writes ? "ROLLBACK TO job; RELEASE job" : "ROLLBACK TO job");
    }
    db.run_script("COMMIT");
  }

  // Rolls back at once, because the transaction may hold the write lock that all servers share.
  void roll_back() {
    try {
      if (connection_->in_transaction()) connection_->run_script("ROLLBACK");
    } catch (const Error& error) {
      log::warn("cannot roll back: ", error.what());
    }
  }

  std::unique_ptr<Connection> connection_;
  Connection::Access access_;
  Job guard_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::vector<Entry> waiting_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

std::unique_ptr<Connection> open_database(const std::string& location) {
  return location.starts_with('/') ? open_sqlite(location) : open_postgres(location);
}

Store::Store(const std::string& location, Job guard) {
  std::unique_ptr<Connection> first = open_database(location);
  migrate(*first);
  writer_ = std::make_unique<ConnectionThread>(std::move(first), Connection::Access::write,
                                               std::move(guard));
  reader_ = std::make_unique<ConnectionThread>(open_database(location), Connection::Access::read,
                                               nullptr);
}

Store::~Store() = default;

int64_t Store::reads_waiting() const { return reader_->waiting(); }
int64_t Store::writes_waiting() const { return writer_->waiting(); }

Task<> Store::run_on(ConnectionThread& thread, Job job) {
  co_await hand_off([&](Resume resume) { thread.push(job, std::move(resume)); });
}

}  // namespace space::store
