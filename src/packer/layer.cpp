#include "packer/layer.hpp"

#include <sched.h>
#include <sys/mount.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/mount.hpp"
#include "base/time.hpp"
#include "guest/disks.hpp"
#include "protocol/messages.hpp"
#include "tar/overlay_diff.hpp"

namespace space::packer {

namespace {

fs::path baseline_file() { return protocol::agent_file("baseline"); }

// The boot has left the disk's first mount outside the root, so mount it again. A bind mount of the
// root that is not recursive shows the overlay without the file systems that are mounted on it.
tar::OverlayDiff open_overlay() {
  const fs::path disk = protocol::agent_file("disk");
  const fs::path merged = protocol::agent_file("merged");
  check(::unshare(CLONE_NEWNS), "create a mount namespace");
  mount_volume(guest::find_disk(""), disk, false);
  make_folder(merged);
  check(::mount("/", merged.c_str(), nullptr, MS_BIND, nullptr), "mount ", merged);
  return {disk / "upper", merged};
}

// Kernel threads, and processes that have exited, have no executable.
bool is_other_process(const fs::path& entry) {
  const auto pid = parse_number<pid_t>(entry.filename().native());
  std::error_code none;
  return pid > 1 && pid != ::getpid() && !fs::read_symlink(entry / "exe", none).empty();
}

void kill_other_processes() {
  constexpr Duration kPause = 2ms;
  constexpr Duration kTimeout = 60s;
  for (Duration waited{}; waited < kTimeout; waited += kPause) {
    ::kill(-1, SIGKILL);  // This spares the caller and PID 1.
    if (std::ranges::none_of(fs::directory_iterator{"/proc"}, is_other_process)) return;
    std::this_thread::sleep_for(kPause);
  }
  throw Error(Code::deadline, "a process that the step left behind does not end when it is killed");
}

}  // namespace

void record_baseline() { write_file(baseline_file(), open_overlay().baseline(), 0600); }

void write_layer() {
  kill_other_processes();
  open_overlay().write(read_file(baseline_file()), STDOUT_FILENO);
}

}  // namespace space::packer
