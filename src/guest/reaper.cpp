#include "guest/reaper.hpp"

#include <sys/wait.h>

namespace space::guest {

Task<> Reaper::run() {
  for (;;) {
    co_await signals_.next();
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (const auto watcher = watched_.extract(pid)) watcher.mapped()(status);
    }
  }
}

}  // namespace space::guest
