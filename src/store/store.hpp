#pragma once

#include "base/async.hpp"
#include "base/files.hpp"
#include "store/records.hpp"

namespace space::store {

// The database, off the event loop. Work is a function of Records that runs on another thread, all
// or nothing; it may borrow from the awaiting task, but must not touch what the loop owns.
//
// Writes run one after another, even those of several servers, and those that wait together share
// one commit. Reads have a thread of their own, so they never wait for the disk to sync.
class Store {
 public:
  using Job = std::function<void(Records&)>;

  // `location` is a PostgreSQL URL, or the absolute path of an SQLite file. Creates and migrates
  // it. `guard` runs before each commit's writes, and refuses them all if it throws.
  explicit Store(const std::string& location, Job guard = {});
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  template <class Work>
  auto read(Work work) {
    return submit(*reader_, std::move(work));
  }

  // Returns once the change is on disk.
  template <class Work>
  auto write(Work work) {
    return submit(*writer_, std::move(work));
  }

  // Jobs that wait for the batch in front of them.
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

// A record that another one refers to, and that therefore must exist.
template <class T>
T referenced(std::optional<T> record) {
  if (!record) throw Error(Code::internal, "the database lacks a record that another refers to");
  return std::move(*record);
}

}  // namespace space::store
