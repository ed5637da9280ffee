// Coroutines on a single event loop. All tasks run on the loop's thread, so objects need no
// mutexes, but other tasks may change shared state at every co_await. Cancelling a task makes its
// next await throw.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <boost/asio/awaitable.hpp>

#include "base/error.hpp"
#include "base/guard.hpp"
#include "base/time.hpp"

namespace space {

// A coroutine. It does not start until it is awaited or spawned, so pass it a reference only if you
// await it at once.
template <class T = void>
using Task = boost::asio::awaitable<T>;
using Executor = boost::asio::any_io_executor;

// Runs an event loop on this thread until `main` ends, and rethrows what it throws.
void run_loop(const std::function<Task<>(Executor)>& main);

Task<> sleep_for(Duration duration);
Task<> sleep_forever();
// Lets other ready tasks run.
Task<> yield();

// Runs both tasks until one ends, then cancels the other and waits for it. If the task that ended
// first threw, rethrows its exception.
Task<> race(Task<> a, Task<> b);
// Runs both tasks to completion. If one fails, the other is cancelled. If both throw, the exception
// of `a` is rethrown, unless that is only a cancellation.
Task<> both(Task<> a, Task<> b);

// Runs `cleanup` after `work`, even if `work` failed or was cancelled. `cleanup` cannot be
// cancelled.
Task<> finally(Task<> work, Task<> cleanup);
// Like `finally`, but runs `cleanup` only if `work` failed or was cancelled.
Task<> on_failure(Task<> work, Task<> cleanup);
// Cancels `work` if it takes longer than `limit`. Returns whether `work` completed.
Task<bool> finishes_within(Duration limit, Task<> work);

// Runs `work` and puts its value in `result`, so that it can be used where a Task<> is needed.
template <class T>
Task<> store_result(Task<T> work, std::optional<T>& result) {
  result.emplace(co_await std::move(work));
}

// Returns the result of `work`. If `limit` passes first, cancels `work` and throws Code::deadline
// with the message "`what` took longer than `limit`".
template <class T>
Task<T> with_deadline(Duration limit, std::string_view what, Task<T> work) {
  if constexpr (std::is_void_v<T>) {
    if (co_await finishes_within(limit, std::move(work))) co_return;
  } else {
    std::optional<T> result;
    co_await finishes_within(limit, store_result(std::move(work), result));
    if (result) co_return std::move(*result);
  }
  throw Error(Code::deadline, what, " took longer than ", format_duration(limit));
}

// Resumes a task that is waiting in `hand_off`, with an exception or with null for success. Call it
// exactly once, from any thread.
using Resume = std::function<void(std::exception_ptr)>;
// Calls `start`, which passes work to another thread, and waits until that thread calls Resume. The
// wait cannot be cancelled, so the work may safely refer to the waiting task's variables.
Task<> hand_off(std::function<void(Resume)> start);
// Runs `work` on a thread pool and waits for it. The wait cannot be cancelled.
Task<> run_blocking(std::function<void()> work);

// Calls `work` through `run` and returns its result. `run` is a function such as `run_blocking`,
// which executes a callback elsewhere but cannot return a value.
template <class Result, class... Args, class Run, class Work>
Task<Result> with_result(Run run, Work work) {
  if constexpr (std::is_void_v<Result>) {
    co_await run([&](Args... args) { work(args...); });
  } else {
    std::optional<Result> result;
    co_await run([&](Args... args) { result.emplace(work(args...)); });
    co_return std::move(result).value();
  }
}

// Runs `work`, which may block, off the event loop, and returns its result.
template <class Work>
auto offload(Work work) {
  return with_result<std::invoke_result_t<Work>>(run_blocking, std::move(work));
}

// A condition variable for tasks.
class Notifier {
 public:
  Notifier();
  Notifier(const Notifier&) = delete;
  Notifier& operator=(const Notifier&) = delete;
  ~Notifier();

  void notify_all();
  Task<> wait();

  template <class Condition>
  Task<> until(Condition holds) {
    while (!holds()) co_await wait();
  }

 private:
  struct Timer;
  std::unique_ptr<Timer> timer_;
};

// A counting semaphore for tasks. With one permit, it is a mutex that may be held across co_await.
class Semaphore {
 public:
  using Permit = Guard;  // Destroying or resetting a permit returns it to the semaphore.

  explicit Semaphore(size_t permits) : free_(permits) {}
  Task<Permit> acquire();

 private:
  size_t free_;
  Notifier freed_;
};

// Owns background tasks, and logs any error that ends one. Await stop() before destroying anything
// that they use.
class TaskGroup {
 public:
  explicit TaskGroup(Executor executor);
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  ~TaskGroup();

  // Starts `task`. If it fails, the error is logged under `name`. Does nothing after `stop`.
  void spawn(std::string name, Task<> task);
  size_t size() const;
  // Waits until fewer than `count` tasks are left.
  Task<> until_below(size_t count);
  // Refuses new tasks, cancels the running ones and waits for them.
  Task<> stop();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace space
