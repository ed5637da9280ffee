#pragma once

#include "base/async.hpp"
#include "base/files.hpp"
#include "store/records.hpp"

namespace space::store {

// Asynchronous access to the database. A job is a function of Records, which runs atomically on
// another thread. A job may refer to the awaiting task's variables, but must not touch objects that
// the event loop owns.
//
// Writes run one after another, even those of several servers. Writes that are waiting at the same
// time share one commit. Reads have a thread of their own, so they never wait for an fsync.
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
    return submit(*reader_, std::move(work));
  }

  // Runs `work` in a write transaction, and returns its result once the change is durable. If
  // `work` throws, its changes are rolled back.
  template <class Work>
  auto write(Work work) {
    return submit(*writer_, std::move(work));
  }

  // These return how many jobs are queued behind the batch that is running.
  int64_t reads_waiting() const;
  int64_t writes_waiting() const;

 private:
  class ConnectionThread;

  static Task<> run_on(ConnectionThread& thread, Job job);

  template <class Work>
  static auto submit(ConnectionThread& thread, Work work) {
    return with_result<std::invoke_result_t<Work, Records&>, Records&>(
        [&thread](Job job) { return run_on(thread, std::move(job)); }, std::move(work));
  }

  std::unique_ptr<ConnectionThread> writer_;
  std::unique_ptr<ConnectionThread> reader_;
};

// Unwraps a record that must exist, because another record refers to it. Throws Code::internal if
// it is missing.
template <class T>
T referenced(std::optional<T> record) {
  if (!record) throw Error(Code::internal, "the database lacks a record that another refers to");
  return std::move(*record);
}

}  // namespace space::store
