// space-guest is one executable with several roles, chosen by the name under which it runs. As
// "sudo" and "modprobe" it is a substitute for those programs, and under the names of Docker's
// programs it is their wrapper. As "keeper" it is the shim of a gVisor sandbox, on the host.
// Otherwise it is the guest agent, PID 1 of every sandbox.
#include <malloc.h>
#include <sys/auxv.h>

#include <csignal>
#include <cstdio>

// The library is compiled here, so that the linker can drop the parts that the agent does not use.
#include <boost/json/src.hpp>

#include "guest/agent.hpp"
#include "guest/boot.hpp"
#include "guest/docker/daemon.hpp"
#include "guest/docker/runc_wrapper.hpp"
#include "guest/modules.hpp"
#include "guest/shim.hpp"
#include "guest/sudo.hpp"

int main(int argc, char** argv) {
  using namespace space;
  const std::vector<std::string> arguments(argv, argv + argc);
  const std::string name = arguments.empty() ? "" : fs::path{arguments[0]}.filename();
  try {
    // AT_SECURE is set when the program runs setuid. It must then act only as sudo whatever its
    // name, or any user could run the shim as root.
    if (name == "sudo" || ::getauxval(AT_SECURE) != 0) return guest::sudo_main(arguments);
    if (name == "modprobe") return guest::modprobe_main(arguments);
    if (name == "dockerd") guest::docker::dockerd_main(arguments);
    if (name == "containerd") guest::docker::containerd_main(arguments);
    if (name == "runc") return guest::docker::runc_main(arguments);
    (void)std::signal(SIGPIPE, SIG_IGN);
    if (name == "keeper") return guest::shim_main(arguments);
    if (::getpid() != 1)
      throw Error(Code::failed_precondition, "this runs only as a sandbox's init");
    const auto kernel = name == "init" ? guest::Kernel::linux_vm : guest::Kernel::gvisor;
    // Make malloc keep and reuse large blocks. Output passes through the agent in large buffers,
    // and getting new pages from the kernel for each one would cost more than copying the data.
    ::mallopt(M_MMAP_THRESHOLD, 2 * kMiB);
    ::mallopt(M_TRIM_THRESHOLD, 4 * kMiB);
    // Grow the heap in small steps, because gVisor counts even untouched heap as used memory.
    ::mallopt(M_TOP_PAD, 16 * kKiB);

    guest::prepare_system(kernel);
    run_loop([kernel](Executor executor) { return guest::run_agent(std::move(executor), kernel); });
  } catch (...) {
    (void)std::fprintf(stderr, "%s: %s\n", name.c_str(), Error::from().what());
  }
  return 1;
}
