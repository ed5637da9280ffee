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
// When only the safety margin is left, it holds those that go on consuming. When half of the margin
// has gone too, it holds all. It works from cgroups alone, so the warden can run it while no server
// does.
class PressureGuard {
 public:
  struct Hooks {
    // For a machine that is in the middle of something which a freeze would break.
    std::function<bool(const SandboxId&, Shortage, bool is_critical)> is_exempt;
    // False while the sandboxes must stay frozen for another reason.
    std::function<bool()> may_thaw;
  };

  // Takes over the sandboxes that an earlier guard has left frozen.
  PressureGuard(fs::path data_dir, runtime::Cgroup sandboxes, NodeMemory memory, Hooks hooks);

  // The file whose lock is held by whichever process runs the guard.
  static Fd open_lock(const fs::path& data_dir);

  // Measures, holds and releases. Returns how long the next check can wait.
  Duration check();
  // As `check`, for when a machine's exemption has changed.
  void reconsider();

  bool is_short_of(Shortage shortage) const {
    return resources_.at(shortage).level != Level::enough;
  }
  const std::map<SandboxId, Shortage>& held() const { return held_; }

 private:
  enum class Level : uint8_t { enough, low, critical };

  struct Resource {
    Level level = Level::low;  // Until the first check, so that it releases none too early.
    int64_t slack = 0;         // The bytes left before it is low. Negative past that point.
    std::optional<int64_t> slack_at_scan;
    std::map<SandboxId, int64_t> least_consumed;  // By each sandbox, since it became low.
    std::set<SandboxId> consumers;
  };

  // True if the sandboxes that should be held may have changed.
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
