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

struct QueuedJob {
  const Store::Job* job;
  Sync sync = Sync::now;
  Resume resume;
  std::exception_ptr error;
};

// Runs the jobs in one transaction, and stores the error of each that fails. Throws if the whole
// transaction fails.
void run_transaction(Connection& db, Connection::Access access, const Store::Job& guard,
                     std::span<QueuedJob> batch) {
  const bool writes = access == Connection::Access::write;
  if (writes)
    db.set_sync(std::ranges::count(batch, Sync::now, &QueuedJob::sync) > 0 ? Sync::now
                                                                           : Sync::later);
  db.begin(access);
  Records records{db};
  if (guard) guard(records);
  // A savepoint lets one job fail without the rest of its batch. Each write gets its own. Reads
  // have nothing to undo, so they share one.
  if (!writes) db.post("SAVEPOINT job", {});
  for (QueuedJob& entry : batch) {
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
  db.commit();
}

// Rolls back at once, because the transaction may hold the write lock that all servers share.
void roll_back(Connection& db) {
  try {
    if (db.in_transaction()) db.run_script("ROLLBACK");
  } catch (const Error& error) {
    log::warn("cannot roll back: ", error.what());
  }
}

}  // namespace

// A queue of jobs, and the connections that run them, each on a thread of its own. A thread takes
// all queued jobs as one batch. Without any thread, the caller runs its job itself.
class Store::JobQueue {
 public:
  explicit JobQueue(Connection::Access access, Job guard = {})
      : access_(access), guard_(std::move(guard)) {}

  void add_thread(std::unique_ptr<Connection> connection) {
    Connection& db = add_connection(std::move(connection));
    threads_.emplace_back([this, &db](const std::stop_token& stop) { serve(db, stop); });
  }

  Connection& add_connection(std::unique_ptr<Connection> connection) {
    connection->prepare_for(access_);
    return *connections_.emplace_back(std::move(connection));
  }

  Task<> run(const Job& job, Sync sync) {
    if (!threads_.empty())
      co_return co_await hand_off([&](Resume resume) { push({&job, sync, std::move(resume)}); });
    QueuedJob entry{&job, sync};
    run_batch(*connections_.at(0), {&entry, 1});
    if (entry.error) std::rethrow_exception(entry.error);
  }

  int64_t waiting() {
    const std::scoped_lock lock{mutex_};
    return std::ssize(waiting_);
  }

 private:
  void push(QueuedJob entry) {
    constexpr size_t kMaxWaiting = 50'000;
    {
      const std::scoped_lock lock{mutex_};
      if (waiting_.size() >= kMaxWaiting)
        return entry.resume(
            std::make_exception_ptr(Error(Code::unavailable, "the database is too far behind")));
      waiting_.push_back(std::move(entry));
    }
    arrived_.notify_one();
  }

  void serve(Connection& db, const std::stop_token& stop) {
    for (;;) {
      std::vector<QueuedJob> batch;
      {
        std::unique_lock lock{mutex_};
        if (!arrived_.wait(lock, stop, [this] { return !waiting_.empty(); })) return;
        batch.swap(waiting_);
      }
      run_batch(db, batch);
      for (QueuedJob& entry : batch) entry.resume(std::move(entry.error));
    }
  }

  void run_batch(Connection& db, std::span<QueuedJob> batch) {
    try {
      run_transaction(db, access_, guard_, batch);
    } catch (...) {
      for (QueuedJob& entry : batch) entry.error = std::current_exception();
      roll_back(db);
    }
  }

  Connection::Access access_;
  Job guard_;
  std::vector<std::unique_ptr<Connection>> connections_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::vector<QueuedJob> waiting_;
  std::vector<std::jthread> threads_;
};

std::unique_ptr<Connection> open_database(const std::string& location) {
  return location.starts_with('/') ? open_sqlite(location) : open_postgres(location);
}

Store::Store(const std::string& location, Job guard) {
  std::unique_ptr<Connection> first = open_database(location);
  migrate(*first);
  is_embedded_ = first->is_embedded();
  writer_ = std::make_unique<JobQueue>(Connection::Access::write, std::move(guard));
  writer_->add_thread(std::move(first));
  // With two readers, one slow listing does not hold up the others.
  constexpr int kReaders = 2;
  readers_ = std::make_unique<JobQueue>(Connection::Access::read);
  for (int i = 0; i < kReaders; ++i) readers_->add_thread(open_database(location));
  lookups_ = std::make_unique<JobQueue>(Connection::Access::read);
  if (is_embedded_) {
    lookups_->add_connection(open_database(location));
  } else {
    lookups_->add_thread(open_database(location));
  }
}

Store::~Store() = default;

int64_t Store::reads_waiting() const { return readers_->waiting() + lookups_->waiting(); }
int64_t Store::writes_waiting() const { return writer_->waiting(); }

Task<> Store::run_on(JobQueue& queue, Sync sync, Job job) { co_await queue.run(job, sync); }

}  // namespace space::store
