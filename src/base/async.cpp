#include "base/async.hpp"

#include <atomic>
#include <csignal>
#include <list>
#include <thread>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/experimental/parallel_group.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/defer.hpp"
#include "base/log.hpp"

namespace space {

namespace asio = boost::asio;

namespace {

// The number of LoopHold objects that exist. A worker thread still uses the event loop for a moment
// after it has resumed a task, so `run_loop` waits for zero before it destroys the loop.
std::atomic<int> active_loop_holds{0};

// Keeps an event loop running while another thread does work for one of its tasks.
struct LoopHold {
  explicit LoopHold(const Executor& executor)
      : loop(asio::prefer(executor, asio::execution::outstanding_work.tracked)) {
    ++active_loop_holds;
  }
  LoopHold(const LoopHold&) = delete;
  LoopHold& operator=(const LoopHold&) = delete;
  ~LoopHold() {
    loop = nullptr;
    --active_loop_holds;
  }

  Executor loop;
};

Task<std::exception_ptr> error_of(Task<> work) {
  try {
    co_await std::move(work);
  } catch (...) {
    co_return std::current_exception();
  }
  co_return nullptr;
}

enum class CleanupWhen : uint8_t { always, on_failure };

Task<> run_with_cleanup(Task<> work, Task<> cleanup, CleanupWhen when) {
  const Executor executor = co_await asio::this_coro::executor;
  const std::exception_ptr error = co_await error_of(std::move(work));
  if (error || when == CleanupWhen::always) {
    // Any await in a cancelled task throws, so the cleanup runs as a separate task that is not
    // connected to the cancellation.
    co_await asio::this_coro::throw_if_cancelled(false);
    const auto [cleanup_error] =
        co_await asio::co_spawn(executor, std::move(cleanup),
                                asio::bind_cancellation_slot(asio::cancellation_slot{},
                                                             asio::as_tuple(asio::use_awaitable)));
    co_await asio::this_coro::throw_if_cancelled(true);
    if (cleanup_error && !error) std::rethrow_exception(cleanup_error);
    if (cleanup_error) log::warn("cleaning up after an error: ", Error::from(cleanup_error).what());
  }
  if (error) std::rethrow_exception(error);
}

Task<> set_when_done(Task<> work, bool& done) {
  co_await std::move(work);
  done = true;
}

Task<> throw_if_cancelled() {
  const asio::cancellation_state state = co_await asio::this_coro::cancellation_state;
  if (state.cancelled() != asio::cancellation_type::none) throw Cancelled{"cancelled"};
}

}  // namespace

void run_loop(const std::function<Task<>(Executor)>& main) {
  asio::io_context loop{1};
  std::exception_ptr error;
  asio::co_spawn(loop, main(loop.get_executor()), [&](const std::exception_ptr& thrown) {
    error = thrown;
    loop.stop();
  });
  loop.run();
  while (active_loop_holds > 0) std::this_thread::yield();
  if (error) std::rethrow_exception(error);
}

Task<> sleep_for(Duration duration) {
  asio::steady_timer timer{co_await asio::this_coro::executor, duration};
  co_await timer.async_wait(asio::use_awaitable);
}

Task<> sleep_forever() {
  Notifier never;
  co_await never.wait();
}

Task<> yield() {
  const Executor executor = co_await asio::this_coro::executor;
  co_await asio::post(executor, asio::use_awaitable);
}

Task<> race(Task<> a, Task<> b) {
  const Executor executor = co_await asio::this_coro::executor;
  // Asio's `a || b` waits for the first success, so after an early failure it would keep waiting
  // for the other task. `wait_for_one` returns on the first outcome of either kind.
  auto group = asio::experimental::make_parallel_group(
      asio::co_spawn(executor, std::move(a), asio::deferred),
      asio::co_spawn(executor, std::move(b), asio::deferred));
  const auto ended =
      co_await std::move(group).async_wait(asio::experimental::wait_for_one(), asio::use_awaitable);
  const auto& [order, error_a, error_b] = ended;
  if (const auto& first = order[0] == 0 ? error_a : error_b) std::rethrow_exception(first);
}

Task<> both(Task<> a, Task<> b) {
  const Executor executor = co_await asio::this_coro::executor;
  auto group = asio::experimental::make_parallel_group(
      asio::co_spawn(executor, std::move(a), asio::deferred),
      asio::co_spawn(executor, std::move(b), asio::deferred));
  const auto ended = co_await std::move(group).async_wait(asio::experimental::wait_for_one_error(),
                                                          asio::use_awaitable);
  const auto& [order, error_a, error_b] = ended;
  const bool a_was_cancelled = error_a && error_b && Error::from(error_a).code() == Code::cancelled;
  if (const auto& error = error_a && !a_was_cancelled ? error_a : error_b)
    std::rethrow_exception(error);
}

Task<> finally(Task<> work, Task<> cleanup) {
  return run_with_cleanup(std::move(work), std::move(cleanup), CleanupWhen::always);
}

Task<> on_failure(Task<> work, Task<> cleanup) {
  return run_with_cleanup(std::move(work), std::move(cleanup), CleanupWhen::on_failure);
}

Task<bool> finishes_within(Duration limit, Task<> work) {
  bool done = false;
  co_await race(set_when_done(std::move(work), done), sleep_for(limit));
  co_return done;
}

Task<> hand_off(std::function<void(Resume)> start) {
  const Executor executor = co_await asio::this_coro::executor;
  const auto initiate = [&]<class Handler>(Handler handler) {
    // Without the hold, the loop could run out of work and exit while the other thread is busy.
    auto hold = std::make_shared<LoopHold>(executor);
    auto waiter = std::make_shared<Handler>(std::move(handler));
    start([hold = std::move(hold), waiter = std::move(waiter)](std::exception_ptr error) mutable {
      asio::post(hold->loop,
                 [waiter = std::move(waiter), error = std::move(error)] { (*waiter)(error); });
    });
  };
  co_await asio::async_initiate<const asio::use_awaitable_t<>, void(std::exception_ptr)>(
      initiate, asio::use_awaitable);
}

namespace {

// Calls `start`, whose new threads then never receive the signals that the event loop may later ask
// for. Otherwise one of them would take a Ctrl-C, and end the program without its cleanup.
auto without_signals(const auto& start) {
  sigset_t wanted;
  sigset_t before;
  ::sigemptyset(&wanted);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGWINCH}) ::sigaddset(&wanted, number);
  ::pthread_sigmask(SIG_BLOCK, &wanted, &before);
  const Defer restore{[&] { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }};
  return start();
}

}  // namespace

Task<> run_blocking(std::function<void()> work) {
  constexpr size_t kThreads = 8;
  // When the pool is full, a job gets an extra thread, so that a few slow jobs cannot delay all the
  // quick ones, such as a node's heartbeat.
  constexpr size_t kMaxExtraThreads = 40;
  static const auto pool =
      without_signals([] { return std::make_unique<asio::thread_pool>(size_t{kThreads}); });
  static std::atomic<size_t> in_pool{0};
  static std::atomic<size_t> on_extra_threads{0};
  co_await hand_off([&work](Resume resume) {
    const auto job = [&work, &resume](std::atomic<size_t>& count) {
      ++count;
      return [&work, &count, resume] {
        std::exception_ptr error;
        try {
          work();
        } catch (...) {
          error = std::current_exception();
        }
        --count;
        resume(std::move(error));
      };
    };
    try {
      if (in_pool >= kThreads && on_extra_threads < kMaxExtraThreads)
        return without_signals([&] { std::thread{job(on_extra_threads)}.detach(); });
    } catch (const std::system_error&) {
      --on_extra_threads;
    }
    asio::post(*pool, job(in_pool));
  });
}

// A timer that never expires. Cancelling it wakes every task that waits on it.
struct Notifier::Timer : asio::steady_timer {
  explicit Timer(const Executor& executor) : asio::steady_timer(executor, time_point::max()) {}
};

Notifier::Notifier() = default;
Notifier::~Notifier() = default;

void Notifier::notify_all() {
  if (timer_) timer_->cancel();
}

Task<> Notifier::wait() {
  const Executor executor = co_await asio::this_coro::executor;
  if (!timer_) timer_ = std::make_unique<Timer>(executor);
  co_await timer_->async_wait(asio::as_tuple(asio::use_awaitable));
  co_await throw_if_cancelled();
}

Task<Semaphore::Permit> Semaphore::acquire() {
  while (free_ == 0) co_await freed_.wait();
  --free_;
  co_return Permit{[this] {
    ++free_;
    freed_.notify_all();
  }};
}

struct TaskGroup::State {
  Executor executor;
  std::list<asio::cancellation_signal> tasks;
  Notifier task_ended;
  bool stopping = false;
};

TaskGroup::TaskGroup(Executor executor) : state_(std::make_shared<State>()) {
  state_->executor = std::move(executor);
}

TaskGroup::~TaskGroup() = default;

void TaskGroup::spawn(std::string name, Task<> task) {
  if (state_->stopping) return;
  const auto entry = state_->tasks.emplace(state_->tasks.end());
  auto ended = [state = state_, entry, name = std::move(name)](const std::exception_ptr& thrown) {
    if (thrown) {
      const Error error = Error::from(thrown);
      if (error.code() != Code::cancelled) log::warn(name, ": ", error.what());
    }
    // Erase the cancellation signal on a later turn of the loop, because Asio may still be
    // executing inside that signal.
    asio::post(state->executor, [state, entry] {
      state->tasks.erase(entry);
      state->task_ended.notify_all();
    });
  };
  // The task starts on a later turn of the loop, never inside the call to `spawn`.
  const auto after_yield = [](Task<> work) -> Task<> {
    co_await yield();
    co_await std::move(work);
  };
  asio::co_spawn(state_->executor, after_yield(std::move(task)),
                 asio::bind_cancellation_slot(entry->slot(), std::move(ended)));
}

size_t TaskGroup::size() const { return state_->tasks.size(); }

Task<> TaskGroup::until_below(size_t count) {
  while (size() >= count) co_await state_->task_ended.wait();
}

Task<> TaskGroup::stop() {
  state_->stopping = true;
  for (auto& task : state_->tasks) task.emit(asio::cancellation_type::terminal);
  co_await until_below(1);
}

}  // namespace space
