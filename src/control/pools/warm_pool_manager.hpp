#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "control/core.hpp"
#include "control/pools/autoscaler.hpp"

namespace space::control {

struct WarmPoolSettings {
  OrgId managing_org;
  int64_t seed_slots = 0;
  int64_t spare_engines = 0;
};

// Keeps machines started ahead of time, so that a create need not wait for a boot. Each such
// machine is a "slot". It is a booted guest, either in a warm pool or as a spare for the
// release and size that most recently missed the pools. All of this runs in the background, and
// yields to requests.
class WarmPoolManager {
 public:
  // Describes an accepted create: what it asked for, and whether a pool's slot served it.
  struct CreateEvent {
    OrgId org;
    std::string template_name;
    std::string digest;
    Size size;
    bool was_pooled = false;
  };

  WarmPoolManager(const Executor& executor, Core& core, const WarmPoolSettings& settings)
      : core_(core),
        autoscaler_(core.templates, settings.managing_org, settings.seed_slots),
        spare_engines_(settings.spare_engines),
        tasks_(executor) {}

  // Call this in a create's transaction. If a ready slot fits, gives the sandbox that slot's id and
  // node. If neither the sandbox nor its template sets a size, the sandbox takes that of a pool's
  // slot, provided that its quota allows it.
  static CreateEvent claim(store::Records& records, const Quotas& quotas, const Release& release,
                           Sandbox& sandbox);

  void start();
  Task<> stop();
  // Destroys the slot `id` and removes its record. Does nothing if there is no such slot, or it is
  // still starting.
  Task<> drop(SandboxId id);

 private:
  // The slots that one pool should have. With no `pool_id`, it describes the spare engines.
  struct PoolTarget {
    std::optional<PoolId> pool_id;
    Release release;
    Size size;
    int64_t missing = 0;
    RefillRate pace;
    std::map<Location, int64_t> slots_by_node;  // Of every node that can take slots.

    bool is_met_by(const Slot& slot) const {
      return slot.pool_id == pool_id && slot.digest == release.digest && slot.size() == size;
    }
    void count_slot_on(const Location& node);
    // Returns the node that has the fewest of a pool's slots. Spreading them means that the loss of
    // one node does not empty the pool, and that a burst of creates does not land on one node.
    Location next_node() const;
  };
  // The state of refilling one pool, or the spare engines.
  struct Progress {
    std::deque<Time> begun;  // When each slot of the last RefillRate::kTick began to start.
    int64_t warming = 0;
    Time last_begun;
    Time next_try;
  };

  void record_create(const CreateEvent& event);
  void wake();
  Task<> run();
  Task<> autoscale();
  Task<> reconcile_slots();
  std::vector<PoolTarget> list_targets(store::Records& records,
                                       const std::optional<CreateEvent>& miss) const;
  void refill(PoolTarget& target, int64_t max_warming);
  Task<> add_slot(PoolTarget target, SandboxId id, Location preferred);
  Task<> make_slot(const PoolTarget& target, const SandboxId& id, Location preferred);
  Task<> set_problem(const PoolTarget& target, std::string problem);
  Task<> ensure_bases_periodically();
  Task<> ensure_base(BasePolicy policy, Location node);

  Core& core_;
  Autoscaler autoscaler_;
  int64_t spare_engines_;
  std::map<std::optional<PoolId>, Progress> progress_;
  // The slots that are starting, each with its pool and the node that it is meant for.
  std::map<SandboxId, std::pair<std::optional<PoolId>, Location>> warming_;
  // The creates of the last PoolPolicy::kDemandWindow, oldest first.
  std::deque<std::pair<Time, CreateEvent>> recent_creates_;
  std::optional<CreateEvent> last_miss_;
  Time last_miss_at_;
  bool is_due_ = false;
  Notifier woken_;
  std::vector<Bus::Subscription> subscriptions_;
  TaskGroup tasks_;
};
BOOST_DESCRIBE_STRUCT(WarmPoolManager::CreateEvent, (),
                      (org, template_name, digest, size, was_pooled))

}  // namespace space::control
