// space-guest: PID 1 of every sandbox, the `sudo` of an image that has none, and on the host the
// keeper of a gVisor one.
#include <malloc.h>
#include <sys/auxv.h>

#include <csignal>
#include <cstdio>

#include "guest/agent.hpp"
#include "guest/boot.hpp"
#include "guest/shim.hpp"
#include "guest/sudo.hpp"

int main(int argc, char** argv) {
  using namespace space;
  const std::vector<std::string> arguments(argv, argv + argc);
  const std::string name = arguments.empty() ? "" : fs::path{arguments[0]}.filename();
  try {
    // Whatever a setuid copy is called, it must play no other part.
    if (name == "sudo" || ::getauxval(AT_SECURE) != 0) return guest::sudo_main(arguments);
    (void)std::signal(SIGPIPE, SIG_IGN);
    if (name == "keeper") return guest::shim_main(arguments);
    if (::getpid() != 1)
      throw Error(Code::failed_precondition, "this runs only as a sandbox's init");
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
