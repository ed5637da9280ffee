#include "guest/keeper.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/error.hpp"
#include "base/subprocess.hpp"

namespace space::guest {

namespace {

// Collects any others on the way. Returns its status as a shell would.
int wait_for_descendant(pid_t wanted) {
  int status = 0;
  while (check(::waitpid(-1, &status, 0), "wait for the engine") != wanted) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

int keeper_main(const std::vector<std::string>& arguments) {
  const std::string& pid_file = arguments.at(1);
  Fd signal{3};
  check(::fcntl(signal.get(), F_SETFD, FD_CLOEXEC), "keep descriptor 3");
  check(::prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
  const pid_t command =
      spawn({.argv = {arguments.begin() + 2, arguments.end()}, .fds = {-1, 1, 2}});
  if (const int status = wait_for_descendant(command); status != 0) return status;
  signal = Fd{};
  return wait_for_descendant(parse_number<pid_t>(trim(read_file(pid_file))).value_or(0));
}

}  // namespace space::guest
