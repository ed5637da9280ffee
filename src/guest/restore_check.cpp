#include "guest/restore_check.hpp"

#include <sched.h>

#include <algorithm>
#include <set>

#include "base/defer.hpp"
#include "base/error.hpp"
#include "guest/procfs.hpp"

namespace space::guest {
namespace {

// Returns whether any interface has received data. `devices` is the text of /proc/net/dev, in which
// the first number after each interface's name is the count of bytes received.
bool has_carried_traffic(std::string_view devices) {
  return std::ranges::any_of(split(devices, '\n'), [](std::string_view line) {
    const auto columns = split(line.substr(line.find(':') + 1), ' ');
    return !columns.empty() && parse_number<int64_t>(columns[0]) > 0;
  });
}

// Checks a namespace that `ip netns add` created. It may have no process through whose /proc folder
// it could be read, so this thread enters the namespace for a moment.
bool has_carried_traffic_in(const fs::path& namespace_file) {
  const Fd original = open_file("/proc/thread-self/ns/net", O_RDONLY);
  const Fd other{::open(namespace_file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  if (::setns(other.get(), CLONE_NEWNET) < 0) return false;
  const Defer restore_namespace{[&] { ::setns(original.get(), CLONE_NEWNET); }};
  return has_carried_traffic(read_file_or_empty("/proc/thread-self/net/dev"));
}

std::string describe_obstacle(std::string_view which, std::string_view fix) {
  return cat("gVisor might hang when it restores this sandbox, because the network namespace ",
             which, " has carried traffic: ", fix, ", or stop the sandbox to keep its files alone");
}

}  // namespace

std::string find_restore_obstacle() {
  std::error_code gone;
  std::set<fs::path> seen{fs::read_symlink("/proc/self/ns/net", gone), {}};
  for (const pid_t pid : user_processes()) {
    const fs::path process = cat("/proc/", pid);
    if (seen.insert(fs::read_symlink(process / "ns/net", gone)).second &&
        has_carried_traffic(read_file_or_empty(process / "net/dev"))) {
      const std::string name = read_file_or_empty(process / "comm");
      return describe_obstacle(cat("of process ", pid, " (", trim(name), ')'),
                               "end the processes in it");
    }
  }
  for (const fs::path& named : fs::directory_iterator{"/run/netns", gone}) {
    if (has_carried_traffic_in(named))
      return describe_obstacle(quote(named.filename().native()), "delete it");
  }
  return {};
}

}  // namespace space::guest
