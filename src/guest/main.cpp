// space-guest: PID 1 of every sandbox, its `sudo`, and on the host the keeper of a gVisor one.
#include <malloc.h>

#include <csignal>
#include <cstdio>

#include "guest/agent.hpp"
#include "guest/boot.hpp"
#include "guest/keeper.hpp"
#include "guest/sudo.hpp"

namespace {

// Unlike Linux, gVisor lets a signal end init, and `kill 1` would end the sandbox. A handler goes
// with an exec, which spares each command undoing it; but a fault would come back to one for ever.
void withstand_signals() {
  for (int number = 1; number < NSIG; ++number) {
    if (number != SIGCHLD && number != SIGPIPE) (void)std::signal(number, [](int) {});
  }
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) (void)std::signal(fault, SIG_IGN);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace space;
  const std::vector<std::string> arguments(argv, argv + argc);
  const std::string name = arguments.empty() ? "" : fs::path{arguments[0]}.filename();
  (void)std::signal(SIGPIPE, SIG_IGN);
  try {
    if (name == "sudo") return guest::sudo_main(arguments);
    if (name == "keeper") return guest::keeper_main(arguments);
    if (::getpid() != 1)
      throw Error(Code::failed_precondition, "this runs only as a sandbox's init");
    withstand_signals();
    const auto kernel = name == "init" ? guest::Kernel::linux_vm : guest::Kernel::gvisor;
    // Output passes through in large pieces, and fresh pages for each would cost more than the
    // copy.
    ::mallopt(M_MMAP_THRESHOLD, 2 * kMiB);
    ::mallopt(M_TRIM_THRESHOLD, 4 * kMiB);
    ::mallopt(M_TOP_PAD, 16 * kKiB);  // gVisor counts all of the heap, touched or not.

    guest::prepare_system(kernel);
    run_loop([kernel](Executor executor) { return guest::run_agent(std::move(executor), kernel); });
  } catch (...) {
    (void)std::fprintf(stderr, "%s: %s\n", name.c_str(), Error::from().what());
  }
  return 1;
}
