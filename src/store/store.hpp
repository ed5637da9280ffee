#pragma once

#include "base/async.hpp"
#include "base/files.hpp"
#include "store/connection.hpp"
#include "store/records.hpp"

namespace space::store {

// Asynchronous access to the database. A job is a function of Records, which runs atomically,
// mostly on another thread. A job may refer to the awaiting task's variables, but must not touch
// objects that the event loop owns.
//
// Writes run one after another, even those of several servers. Writes that are waiting at the same
// time share one commit. Reads have connections of their own, so they never wait for an fsync.
class Store {
 public:
  using Job = std::function<void(Records&)>;

  // `location` is a PostgreSQL URL, or the absolute path of an SQLite file. Creates or migrates the
  // schema. `guard` runs at the start of each write transaction. If it throws, every write of that
  // transaction fails, which is how a replaced leader is kept from writing.
  explicit Store(const std::string& location, Job guard = {});
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  // Runs `work` in a read-only transaction, and returns its result.
  template <class Work>
  auto read(Work work) {
    return submit(readers_.get(), Sync::now, std::move(work));
  }

  // Like `read`, for work that only finds a few records by their keys, as most requests do. It
  // never waits behind a listing. On SQLite it runs on the calling thread, because it takes less
  // time than a change of thread would.
  template <class Work>
  auto look_up(Work work) {
    return submit(lookups_.get(), Sync::now, std::move(work));
  }

  // Runs `work` in a write transaction, and returns its result once the change is durable. If
  // `work` throws, its changes are rolled back.
  template <class Work>
  auto write(Work work) {
    return write(Sync::now, std::move(work));
  }
  template <class Work>
  auto write(Sync sync, Work work) {
    return submit(writer_.get(), sync, std::move(work));
  }
  // Returns false if every write is durable at once, whatever its Sync. PostgreSQL can crash while
  // the guests live on, so it must not forget what they have been told.
  bool can_sync_later() const { return is_embedded_; }

  // These return how many jobs are queued behind the batch that is running.
  int64_t reads_waiting() const;
  int64_t writes_waiting() const;

 private:
  class JobQueue;

  static Task<> run_on(JobQueue& queue, Sync sync, Job job);

  template <class Work>
  static auto submit(JobQueue* queue, Sync sync, Work work) {
    return with_result<std::invoke_result_t<Work, Records&>, Records&>(
        [queue, sync](Job job) { return run_on(*queue, sync, std::move(job)); }, std::move(work));
  }

  bool is_embedded_ = false;
  std::unique_ptr<JobQueue> writer_;
  std::unique_ptr<JobQueue> readers_;
  std::unique_ptr<JobQueue> lookups_;
};

// Unwraps a record that must exist, because another record refers to it. Throws Code::internal if
// it is missing.
template <class T>
T referenced(std::optional<T> record) {
  if (!record) throw Error(Code::internal, "the database lacks a record that another refers to");
  return std::move(*record);
}

}  // namespace space::store
