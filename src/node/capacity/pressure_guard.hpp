#pragma once

#include <functional>
#include <map>
#include <set>

#include "model/node.hpp"
#include "node/capacity/node_memory.hpp"

namespace space::node {

// Keeps a node's sandboxes from using up its disk space or its memory. Both are overcommitted, and
// a guest cannot be told that they have run out: its writes would be lost, or the kernel would kill
// a sandbox. So the guard *holds* sandboxes, by freezing their cgroups, until there is room again.
//
// When only the safety margin is left, the guard holds the sandboxes that keep consuming. When half
// of the margin has gone too, it holds all sandboxes, apart from exempt ones (see
// `reason_to_hold`). The guard needs only cgroups and files, so the watchdog process can run it
// while no server is running.
class PressureGuard {
 public:
  struct Hooks {
    // Returns true for a machine that must not be held now, because a freeze would break an
    // operation that is in progress.
    std::function<bool(const SandboxId&, Shortage, bool is_critical)> is_exempt;
    // Returns false while the sandboxes must stay frozen for another reason, such as a lost lease.
    std::function<bool()> may_thaw;
  };

  // Takes over the sandboxes that an earlier guard has left frozen.
  PressureGuard(fs::path data_dir, runtime::Cgroup sandboxes, NodeMemory memory, Hooks hooks);

  // Opens the data folder, which serves as the guard's lock. The process that runs the guard,
  // either the server or the watchdog, holds an exclusive flock on it.
  static Fd open_lock(const fs::path& data_dir);

  // Measures free disk space and memory, and holds or releases sandboxes. Returns how long the
  // caller may wait before the next check.
  Duration check();
  // Decides again which sandboxes to hold, without measuring. Call it when a held sandbox becomes
  // exempt. Does nothing if none is held.
  void reconsider();

  bool is_short_of(Shortage shortage) const {
    return resources_.at(shortage).level != Level::enough;
  }
  const std::map<SandboxId, Shortage>& held() const { return held_; }

 private:
  enum class Level : uint8_t { enough, low, critical };

  struct Resource {
    // Starts as `low`, so that no sandbox is released before the first check.
    Level level = Level::low;
    int64_t slack = 0;  // The bytes left until the level is `low`. Negative beyond that point.
    std::optional<int64_t> slack_at_scan;
    // The lowest consumption seen for each sandbox since the shortage began.
    std::map<SandboxId, int64_t> least_consumed;
    // The sandboxes that have exceeded their allowance during this shortage.
    std::set<SandboxId> consumers;
  };

  // Records a new measurement. Returns true if the set of sandboxes to hold may have changed.
  bool update(Shortage shortage, int64_t slack);
  int64_t hysteresis_bytes(Shortage shortage) const;
  int64_t critical_slack(Shortage shortage) const;
  int64_t margin_bytes(Shortage shortage) const;
  void find_consumers(Shortage shortage);
  void apply();
  std::optional<Shortage> reason_to_hold(const SandboxId& id, size_t active_count) const;
  std::vector<SandboxId> active_sandboxes() const;
  runtime::Cgroup cgroup_of(const SandboxId& id) const { return sandboxes_.child(id.str()); }

  fs::path data_dir_;
  runtime::Cgroup sandboxes_;
  NodeMemory memory_;
  Hooks hooks_;
  std::map<Shortage, Resource> resources_{{Shortage::disk, {}}, {Shortage::memory, {}}};
  std::map<SandboxId, Shortage> held_;
  Time applied_at_;
};

}  // namespace space::node
