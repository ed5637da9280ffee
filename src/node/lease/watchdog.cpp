#include "node/lease/watchdog.hpp"

#include <sys/file.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "base/subprocess.hpp"
#include "node/capacity/pressure_guard.hpp"
#include "node/lease/lease_client.hpp"
#include "node/machines/sandbox_dir.hpp"

namespace space::node {

Duration Watchdog::clock() {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1s + time.tv_nsec / 1000 * 1us;
}

void Watchdog::start() const {
  stop();
  own_cgroup().create({.memory_bytes = 256 * kMiB, .tasks = 16});
  const std::vector<Fd> memberships = own_cgroup().open_memberships();
  SpawnOptions launch{.argv = {"/proc/self/exe", "warden", "--data-dir", data_dir_,
                               "--node-memory-mib", cat(node_memory_mib_)}};
  for (const Fd& membership : memberships) launch.cgroups.push_back(membership.get());
  const pid_t pid = spawn(launch);
  // If memory runs short, it should be the last to go. Not every host allows that.
  if (const Fd score{::open(cat("/proc/", pid, "/oom_score_adj").c_str(), O_WRONLY | O_CLOEXEC)})
      [[maybe_unused]]
    const ssize_t written = ::write(score.get(), "-1000", 5);
}

void Watchdog::stop_if_no_sandboxes() const {
  if (std::ranges::none_of(sandboxes_.children(), SandboxId::is_valid)) stop();
}

// Only against the warden's acting on a time that has just been replaced. It does not wait for
// ever, since whoever holds the lock may be hung.
Fd Watchdog::lock() const {
  Fd folder = open_file(data_dir_ / "sandboxes", O_RDONLY | O_DIRECTORY);
  for (int tries = 0; tries < 100 && ::flock(folder.get(), LOCK_EX | LOCK_NB) < 0; ++tries)
    std::this_thread::sleep_for(2ms);
  return folder;
}

void Watchdog::allow_until(Duration time) const {
  const Fd locked = lock();
  // In place, so that it works on a full disk too.
  std::string text = cat(time.count());
  text.resize(24, ' ');
  write_all(open_file(data_dir_ / "lease", O_WRONLY | O_CREAT).get(), text);
}

Duration Watchdog::lease_left() const {
  if (!has_joined(data_dir_)) return Duration::max();
  const std::string end = read_file_or_empty(data_dir_ / "lease");
  return Duration{parse_number<int64_t>(trim(end)).value_or(0)} - clock();
}

Duration Watchdog::enforce() const {
  constexpr Duration kInterval = 250ms;  // For a machine that was being launched meanwhile.
  const Fd locked = lock();
  const Duration left = lease_left();
  if (left > 0s) return std::min<Duration>(left, 1s);
  for (const std::string& name : sandboxes_.children()) {
    try {
      const SandboxDir dir{data_dir_ / "sandboxes" / name, sandboxes_.child(name)};
      if (SandboxId::is_valid(name) && !fs::exists(dir.probe_mark())) dir.cgroup.set_frozen(true);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has just been removed.
    }
  }
  return kInterval;
}

void Watchdog::run() const {
  // A server that dies leaves the sandboxes unguarded for at most this long.
  constexpr Duration kTakeoverInterval = 100ms;
  const NodeMemory memory{sandboxes_, node_memory_mib_};
  const PressureGuard::Hooks hooks{
      .is_exempt = [](const SandboxId&, Shortage, bool) { return false; },
      .may_thaw = [this] { return lease_left() > 0s; }};
  std::optional<PressureGuard> guard;
  while (fs::exists(data_dir_ / "sandboxes")) {
    Duration wait = kTakeoverInterval;
    try {
      wait = std::min(wait, enforce());
      const Fd turn = PressureGuard::open_lock(data_dir_);
      if (::flock(turn.get(), LOCK_EX | LOCK_NB) == 0) {
        if (!guard) guard.emplace(data_dir_, sandboxes_, memory, hooks);
        wait = std::min(wait, guard->check());
      } else {
        guard.reset();
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // There is no one to tell, and the next round may work. To exit would leave all unguarded.
    }
    std::this_thread::sleep_for(wait);
  }
}

}  // namespace space::node
