// Coroutines on one event loop. Everything here runs on the loop's thread, so objects need no
// locks; but the world moves at every co_await. Cancelling a task makes its next await throw.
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

// Lazy: nothing runs until it is awaited or spawned. Reference parameters are for callers that
// await at once.
template <class T = void>
using Task = boost::asio::awaitable<T>;
using Executor = boost::asio::any_io_executor;

// Runs an event loop on this thread until `main` ends, and rethrows what it throws.
void run_loop(const std::function<Task<>(Executor)>& main);

Task<> sleep_for(Duration duration);
Task<> sleep_forever();
// Lets other ready tasks run.
Task<> yield();

// Runs both until one ends, cancels the other and waits for it. Rethrows the first one's error.
Task<> race(Task<> a, Task<> b);
// Runs both to their end. If one fails it cancels the other, and the error of `a` counts first.
Task<> both(Task<> a, Task<> b);

// Runs `cleanup` after `work`, even if that failed or was cancelled. Nothing cancels `cleanup`.
Task<> finally(Task<> work, Task<> cleanup);
// As `finally`, but only if `work` did not succeed.
Task<> on_failure(Task<> work, Task<> cleanup);
// Ends `work` early if `limit` passes, and returns whether it ran to its end.
Task<bool> finishes_within(Duration limit, Task<> work);

template <class T>
Task<> store_result(Task<T> work, std::optional<T>& result) {
  result.emplace(co_await std::move(work));
}

// Throws Code::deadline, naming `what` took too long, if `limit` passes.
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

// Ends a task that is waiting in `hand_off`. Call it exactly once, from any thread.
using Resume = std::function<void(std::exception_ptr)>;
// Waits for work on another thread. The wait cannot be cancelled, so that the work may borrow from
// the waiting task.
Task<> hand_off(std::function<void(Resume)> start);
// Runs `work` on a pool of threads.
Task<> run_blocking(std::function<void()> work);

// Adapts `run`, which runs a function elsewhere, to functions that return something.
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

// Lets a fixed number of tasks through at a time.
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

  // `name` is for the log. Does nothing once the group is stopping.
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
