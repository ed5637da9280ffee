#include "node/capacity/pressure_guard.hpp"

#include <thread>

#include "base/free_space.hpp"
#include "node/machines/sandbox_dir.hpp"

namespace space::node {
namespace {

// What a sandbox may consume during a shortage without being held. Small writes go through.
constexpr int64_t kAllowanceBytes = 8 * kMiB;

// Returns the shortest time in which all CPUs together could fill this much memory or page cache.
Duration time_to_consume(int64_t bytes) {
  static const int64_t bytes_per_ms = 4 * kMiB * std::max(std::thread::hardware_concurrency(), 1U);
  return bytes / bytes_per_ms * 1ms;
}

}  // namespace

PressureGuard::PressureGuard(fs::path data_dir, runtime::Cgroup sandboxes, NodeMemory memory,
                             Hooks hooks)
    : data_dir_(std::move(data_dir)),
      sandboxes_(std::move(sandboxes)),
      memory_(std::move(memory)),
      hooks_(std::move(hooks)) {
  for (const SandboxId& id : active_sandboxes()) {
    if (!cgroup_of(id).is_frozen()) continue;
    // Nothing records why the sandbox was frozen, so assume every reason. The first check drops the
    // reasons that do not apply.
    held_[id] = Shortage::disk;
    for (auto& [shortage, resource] : resources_) resource.consumers.insert(id);
  }
}

Fd PressureGuard::open_lock(const fs::path& data_dir) {
  return open_file(data_dir, O_RDONLY | O_DIRECTORY);
}

Duration PressureGuard::check() {
  constexpr Duration kMinInterval = 10ms;
  // Check at least this often, because other programs use the disk and the memory too.
  constexpr Duration kMaxInterval = 1s;
  constexpr Duration kHoldInterval = 250ms;
  // On gVisor a guest's writes wait in the host's page cache, and take up disk space only later.
  const int64_t disk_reserve = safety_margin_bytes() + sandboxes_.dirty_bytes();
  // The server's own writes are refused at a higher threshold, so that they never cause a hold.
  set_disk_reserve(data_dir_, disk_reserve + hysteresis_bytes(Shortage::disk));
  const bool disk_changed = update(Shortage::disk, free_bytes(data_dir_) - disk_reserve);
  const bool memory_changed = update(Shortage::memory, memory_.free_mib() * kMiB);

  Duration wait = kMaxInterval;
  bool is_short = false;
  for (const auto& [shortage, resource] : resources_) {
    is_short |= resource.level != Level::enough;
    if (resource.level == Level::enough) wait = std::min(wait, time_to_consume(resource.slack));
    if (resource.level == Level::low)
      wait = std::min(wait, time_to_consume(resource.slack - critical_slack(shortage)));
  }
  // During a shortage, also apply the holds periodically, because sandboxes start, end and lose
  // their exemptions.
  if (disk_changed || memory_changed || (is_short && now() - applied_at_ >= kHoldInterval)) apply();
  return std::clamp(wait, kMinInterval, is_short ? kHoldInterval : kMaxInterval);
}

void PressureGuard::reconsider() {
  if (!held_.empty()) apply();
}

bool PressureGuard::update(Shortage shortage, int64_t slack) {
  Resource& resource = resources_.at(shortage);
  const Level before = resource.level;
  const auto is_at = [&](Level level, int64_t threshold) {
    return slack < threshold + (before >= level ? hysteresis_bytes(shortage) : 0);
  };
  if (!is_at(Level::low, 0)) {
    resource = {.level = Level::enough, .slack = slack};
    return before != Level::enough;
  }
  resource.level = is_at(Level::critical, critical_slack(shortage)) ? Level::critical : Level::low;
  resource.slack = slack;
  // A shortage can last for days, so the sandboxes' cgroups are scanned again only when the slack
  // has fallen noticeably.
  if (resource.slack_at_scan && slack > *resource.slack_at_scan - kAllowanceBytes) {
    resource.slack_at_scan = std::max(*resource.slack_at_scan, slack);
    return resource.level != before;
  }
  resource.slack_at_scan = slack;
  find_consumers(shortage);
  return true;
}

int64_t PressureGuard::margin_bytes(Shortage shortage) const {
  return shortage == Shortage::disk ? safety_margin_bytes() : memory_.margin_bytes();
}

// How far the slack must rise above a level's threshold to end that level. Without it, a held
// sandbox would be released and held again at every check.
int64_t PressureGuard::hysteresis_bytes(Shortage shortage) const {
  return margin_bytes(shortage) / 8;
}

int64_t PressureGuard::critical_slack(Shortage shortage) const {
  return -margin_bytes(shortage) / 2;
}

void PressureGuard::find_consumers(Shortage shortage) {
  Resource& resource = resources_.at(shortage);
  std::map<SandboxId, int64_t> least;
  for (const SandboxId& id : active_sandboxes()) {
    const runtime::Cgroup cgroup = cgroup_of(id);
    const int64_t consumed =
        shortage == Shortage::disk ? cgroup.written_bytes() : cgroup.working_set_bytes();
    const auto known = resource.least_consumed.find(id);
    least[id] =
        known == resource.least_consumed.end() ? consumed : std::min(known->second, consumed);
    if (consumed - least[id] > kAllowanceBytes) resource.consumers.insert(id);
  }
  resource.least_consumed = std::move(least);
}

void PressureGuard::apply() {
  const std::vector<SandboxId> active = active_sandboxes();
  // Forget the sandboxes that have ended. A sandbox that is stopped and started again thus gets a
  // new allowance, which lets its owner delete files.
  for (auto& [shortage, resource] : resources_) {
    const auto has_ended = [&](const SandboxId& id) {
      return !std::ranges::binary_search(active, id);
    };
    std::erase_if(resource.consumers, has_ended);
  }
  std::map<SandboxId, Shortage> held;
  for (const SandboxId& id : active) {
    const std::optional<Shortage> reason = reason_to_hold(id, active.size());
    try {
      if (reason) cgroup_of(id).set_frozen(true);
      if (!reason && held_.contains(id) && hooks_.may_thaw()) cgroup_of(id).set_frozen(false);
    } catch (const Error&) {
      continue;  // The sandbox's cgroup has just been removed.
    }
    if (reason) held[id] = *reason;
  }
  held_ = std::move(held);
  applied_at_ = now();
}

std::optional<Shortage> PressureGuard::reason_to_hold(const SandboxId& id,
                                                      size_t active_count) const {
  for (const auto& [shortage, resource] : resources_) {
    // Never hold the only sandbox for memory: no other could be suspended to make room, and its own
    // size limits it anyway.
    if (shortage == Shortage::memory && active_count == 1) continue;
    const bool is_critical = resource.level == Level::critical;
    if ((is_critical || resource.consumers.contains(id)) &&
        !hooks_.is_exempt(id, shortage, is_critical))
      return shortage;
  }
  return std::nullopt;
}

// Returns the sandboxes that have a cgroup, sorted by id. Pooled machines are left out, because
// they are frozen already and must stay so.
std::vector<SandboxId> PressureGuard::active_sandboxes() const {
  std::vector<SandboxId> ids;
  for (const std::string& name : sandboxes_.children()) {
    const SandboxDir dir = SandboxDir::of(data_dir_, sandboxes_, name);
    if (SandboxId::is_valid(name) && !SandboxDir::is_marked(dir.pooled_mark()))
      ids.push_back(SandboxId::parse(name));
  }
  return ids;
}

}  // namespace space::node
