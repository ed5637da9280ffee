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
  const runtime::CgroupEntrance entrance = own_cgroup().open_entrance();
  SpawnOptions options{.argv = {"/proc/self/exe", "warden", "--data-dir", data_dir_,
                                "--node-memory-mib", cat(node_memory_mib_)}};
  entrance.add_to(options);
  const pid_t pid = spawn(options);
  // Exempt the watchdog from the OOM killer. Errors are ignored, because not every host allows it.
  if (const Fd score{::open(cat("/proc/", pid, "/oom_score_adj").c_str(), O_WRONLY | O_CLOEXEC)})
      [[maybe_unused]]
    const ssize_t written = ::write(score.get(), "-1000", 5);
}

void Watchdog::stop_if_no_sandboxes() const {
  if (std::ranges::none_of(sandboxes_.children(), SandboxId::is_valid)) stop();
}

// Takes the lock that keeps the watchdog from freezing sandboxes because of a lease that is just
// being renewed. It gives up after 200 ms and goes on unlocked, because the holder may be hung.
Fd Watchdog::lock() const {
  Fd folder = open_file(data_dir_ / "sandboxes", O_RDONLY | O_DIRECTORY);
  for (int tries = 0; tries < 100 && ::flock(folder.get(), LOCK_EX | LOCK_NB) < 0; ++tries)
    std::this_thread::sleep_for(2ms);
  return folder;
}

void Watchdog::allow_until(Duration time) const {
  const Fd locked = lock();
  // Overwrite the file in place with a fixed length, so that this works on a full disk too.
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
  // Repeat the freeze this often, to catch a machine that was still being launched.
  constexpr Duration kInterval = 250ms;
  const Fd locked = lock();
  const Duration left = lease_left();
  if (left > 0s) return std::min<Duration>(left, 1s);
  for (const std::string& name : sandboxes_.children()) {
    try {
      const SandboxDir dir = SandboxDir::of(data_dir_, sandboxes_, name);
      if (SandboxId::is_valid(name) && !SandboxDir::is_marked(dir.probe_mark()))
        dir.cgroup.set_frozen(true);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the cgroup has just been removed.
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
      // The watchdog has no log, and the next round may work. Exiting would leave the sandboxes
      // unguarded.
    }
    std::this_thread::sleep_for(wait);
  }
}

}  // namespace space::node
