#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "control/autoscaler.hpp"
#include "control/egress.hpp"

namespace space::control {

struct StockSettings {
  int64_t seed_slots = 2;
  int64_t spare_engines = 2;
};

// The machines that are started ahead of time: each pool's, and spare engines for whatever last
// missed the pools. All of it is done between requests, and gives way to them.
class Stock {
 public:
  struct Parts {
    store::Store& store;
    worker::Worker& worker;
    runtime::Runtime& runtime;
    worker::Bases& bases;
    Templates& templates;
    Egress& egress;
  };
  // What a create has asked for, and whether a pool had it.
  struct Order {
    Release release;
    Size size;
    bool was_pooled = false;
  };

  struct Room {
    int64_t memory_mib = 0;
    int64_t free_mib = 0;
    int64_t committed_mib = 0;
    double overcommit = 0;
    size_t waiting = 0;
    int64_t spare_engines = 0;  // That are ready.
  };

  Stock(const Executor& executor, Parts parts, const OrgId& managing_org, StockSettings settings)
      : on_(parts),
        autoscaler_(parts.templates, managing_org, settings.seed_slots),
        settings_(settings),
        tasks_(executor) {}

  // In the transaction of its create: gives the sandbox the id of a slot that fits, if there is
  // one, and where it has left its size open, the slot's.
  static Order claim(store::Records& records, const Release& release, Sandbox& sandbox);
  // After that transaction.
  void note(const Order& order);

  // Keeps the slots of an earlier server that are still good, and returns their ids.
  Task<std::set<SandboxId>> start();
  Task<> stop();
  void wake();
  std::optional<std::string> problem_of(const PoolId& pool) const;
  Task<Room> room();

 private:
  // The slots that should be there for one pool, or as spares.
  struct Want {
    std::optional<PoolId> pool_id;
    Release release;
    Size size;
    int64_t count = 0;
    Pace pace;

    bool is_met_by(const Slot& slot) const {
      return slot.pool_id == pool_id && slot.digest == release.digest && slot.size() == size;
    }
  };
  struct Progress {
    std::deque<Time> begun;  // In the last tick.
    int64_t warming = 0;
    std::optional<std::string> problem;
    Time next_try;
  };
  struct Sighting {
    Time time;
    std::string digest;
    Size size;
  };

  Task<> run();
  Task<> until_quiet();
  Task<> review();
  Task<> scale();
  void refill(const Want& want, int64_t missing);
  Task<> add_slot(Want want, Slot slot);
  Task<> make_slot(const Want& want, Slot& slot);
  Task<bool> is_current(const Slot& slot);
  Task<bool> drop(Slot slot);
  Task<bool> drop_one();
  Task<> discard(Slot slot);
  Task<> keep_bases();
  Task<> ensure_base(const BasePolicy& policy);

  Parts on_;
  Autoscaler autoscaler_;
  StockSettings settings_;
  std::map<std::optional<PoolId>, Progress> progress_;
  std::set<SandboxId> warming_;
  std::deque<Sighting> sightings_;  // Of recent creates, oldest first.
  std::optional<Order> last_miss_;
  Time last_miss_at_;
  bool is_due_ = false;
  Notifier woken_;
  TaskGroup tasks_;
};

}  // namespace space::control
