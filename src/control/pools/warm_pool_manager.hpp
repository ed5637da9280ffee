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

// The machines that are started ahead of time: each pool's, and spare engines for whatever last
// missed the pools. All of it is done between requests, and gives way to them.
class WarmPoolManager {
 public:
  // What a create has asked for, and whether a pool had it.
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

  // In the transaction of its create: gives the sandbox the id and the node of a slot that fits, if
  // there is one. Where it has left its size open it gets the slot's, if its quota allows.
  static CreateEvent claim(store::Records& records, const Quotas& quotas, const Release& release,
                           Sandbox& sandbox);

  void start();
  Task<> stop();
  // If it is a slot.
  Task<> drop(SandboxId id);

 private:
  // The slots that should be there for one pool, or as spares.
  struct PoolTarget {
    std::optional<PoolId> pool_id;
    Release release;
    Size size;
    int64_t missing = 0;
    RefillRate pace;

    bool is_met_by(const Slot& slot) const {
      return slot.pool_id == pool_id && slot.digest == release.digest && slot.size() == size;
    }
  };
  struct Progress {
    std::deque<Time> begun;  // In the last tick.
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
  void refill(const PoolTarget& target, int64_t max_warming);
  Task<> add_slot(PoolTarget target, SandboxId id);
  Task<> make_slot(const PoolTarget& target, const SandboxId& id);
  Task<> set_problem(const PoolTarget& target, std::string problem);
  Task<> ensure_bases_periodically();
  Task<> ensure_base(BasePolicy policy, Location node);

  Core& core_;
  Autoscaler autoscaler_;
  int64_t spare_engines_;
  std::map<std::optional<PoolId>, Progress> progress_;
  std::set<SandboxId> warming_;
  std::deque<std::pair<Time, CreateEvent>> recent_creates_;  // The recent ones, oldest first.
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
