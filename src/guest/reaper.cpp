#include "guest/reaper.hpp"

#include <sys/wait.h>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "base/defer.hpp"

namespace space::guest {

struct Reaper::Spawner {
  boost::asio::thread_pool thread{1};
};

Reaper::Reaper() = default;
Reaper::~Reaper() = default;

Task<> Reaper::run() {
  for (;;) {
    co_await signals_.next();
    for (;;) {
      // Several exits can share one SIGCHLD, so reap until no exited child is left.
      int status = 0;
      const pid_t pid = ::waitpid(-1, &status, WNOHANG);
      if (pid <= 0) break;
      if (const auto watcher = watched_.extract(pid)) {
        watcher.mapped()(status);
      } else if (is_spawning_) {
        ended_while_spawning_[pid] = status;
      }
    }
  }
}

Task<pid_t> Reaper::spawn(const SpawnOptions& options) {
  // Create the thread on first use, after the agent has set its CPU affinity, so that the thread
  // and its children inherit that affinity.
  if (!spawner_) spawner_ = std::make_unique<Spawner>();
  ended_while_spawning_.clear();
  is_spawning_ = true;
  const Defer done{[this] { is_spawning_ = false; }};
  pid_t pid = 0;
  co_await hand_off([&](Resume resume) {
    boost::asio::post(spawner_->thread, [&, resume = std::move(resume)] {
      std::exception_ptr error;
      try {
        pid = space::spawn(options);
      } catch (...) {
        error = std::current_exception();
      }
      resume(std::move(error));
    });
  });
  co_return pid;
}

void Reaper::watch(pid_t pid, std::function<void(int)> on_exit) {
  if (const auto early = ended_while_spawning_.extract(pid)) return on_exit(early.mapped());
  watched_[pid] = std::move(on_exit);
}

}  // namespace space::guest
