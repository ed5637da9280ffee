#include "control/pools/warm_pool_manager.hpp"

#include <algorithm>

#include "base/defer.hpp"
#include "base/log.hpp"

namespace space::control {

using store::Records;

WarmPoolManager::CreateEvent WarmPoolManager::claim(Records& records, const Quotas& quotas,
                                                    const Release& release, Sandbox& sandbox) {
  const Resources asked =
      sandbox.spec.resources.or_else(sandbox.spec.template_resources.value_or(Resources{}));
  CreateEvent event{sandbox.org_id, release.template_name, release.digest, sandbox.spec.size()};
  Resources required{.disk_mib = asked.disk_mib};
  if (asked.vcpu || asked.memory_mib) {
    required.vcpu = event.size.vcpu;
    required.memory_mib = event.size.memory_mib;
  }
  const std::optional<Slot> slot =
      records.slots.find_best_ready(release.digest, event.size, required);
  if (!slot) return event;
  std::optional<Pool> pool = slot->pool_id ? records.pools.find(*slot->pool_id) : std::nullopt;
  // The slot is about to be dropped.
  if (slot->pool_id && !(pool && pool->enabled)) return event;
  if (slot->node_id) {
    const Node node = store::referenced(records.nodes.find(*slot->node_id));
    if (!node.is_schedulable() || (sandbox.spec.engine && node.host.engine != sandbox.engine))
      return event;
  }
  if (slot->size() != event.size) {
    Sandbox resized = sandbox;
    resized.spec.resources = {slot->vcpu, slot->memory_mib, slot->disk_mib};
    if (quotas.check_room(records, sandbox.org_id, ResourceUsage::of(resized))) return event;
    sandbox = std::move(resized);
  }
  records.slots.remove(*slot);
  sandbox.id = slot->id;
  sandbox.node_id = slot->node_id;
  event.size = slot->size();
  event.was_pooled = pool.has_value();
  if (pool) {
    ++pool->claimed_slots;
    records.pools.save(*pool);
  }
  return event;
}

void WarmPoolManager::PoolTarget::count_slot_on(const Location& node) {
  --missing;
  if (const auto found = slots_by_node.find(node); found != slots_by_node.end()) ++found->second;
}

Location WarmPoolManager::PoolTarget::next_node() const {
  if (!pool_id || slots_by_node.empty()) return {};
  return std::ranges::min_element(slots_by_node, {}, [](const auto& each) { return each.second; })
      ->first;
}

void WarmPoolManager::start() {
  subscriptions_.push_back(core_.bus.listen(Topic::pools, [this](std::string_view) { wake(); }));
  subscriptions_.push_back(core_.bus.listen(Topic::demand, [this](std::string_view event) {
    record_create(from_json<CreateEvent>(parse_json(event, "an order")));
  }));
  tasks_.spawn("keeping pools", run());
  tasks_.spawn("keeping base snapshots", ensure_bases_periodically());
}

Task<> WarmPoolManager::stop() {
  subscriptions_.clear();
  return tasks_.stop();
}

void WarmPoolManager::record_create(const CreateEvent& event) {
  constexpr size_t kMaxRecentCreates = 10'000;
  if (recent_creates_.size() == kMaxRecentCreates) recent_creates_.pop_front();
  recent_creates_.emplace_back(now(), event);
  if (!event.was_pooled) {
    last_miss_ = event;
    last_miss_at_ = now();
  }
  wake();
}

void WarmPoolManager::wake() {
  is_due_ = true;
  woken_.notify_all();
}

Task<> WarmPoolManager::run() {
  // Refilling waits this long after a create, so that it does not slow the sandbox's first command.
  constexpr Duration kQuietPeriod = 100ms;
  for (;;) {
    is_due_ = false;
    Duration pause = RefillRate::kTick;
    try {
      co_await autoscale();
      co_await reconcile_slots();
    } catch (const Error& error) {
      log::warn("keeping pools: ", error.what());
      pause *= 5;
    }
    co_await finishes_within(pause, woken_.until([this] { return is_due_; }));
    // The wait is limited, so that a steady stream of creates cannot postpone refilling for ever.
    const Time limit = now() + RefillRate::kTick;
    while (now() < limit && !recent_creates_.empty() &&
           now() - recent_creates_.back().first < kQuietPeriod)
      co_await sleep_for(kQuietPeriod / 2);
  }
}

Task<> WarmPoolManager::autoscale() {
  while (!recent_creates_.empty() &&
         now() - recent_creates_.front().first > PoolPolicy::kDemandWindow)
    recent_creates_.pop_front();
  std::map<std::tuple<std::string, int64_t, int64_t>, int64_t> counts;
  for (const auto& [time, event] : recent_creates_)
    ++counts[{event.digest, event.size.vcpu, event.size.memory_mib}];
  const auto demand = [&](const std::string& digest, const Size& size) {
    return counts[{digest, size.vcpu, size.memory_mib}];
  };
  const auto plan = [&](Records& records) { return autoscaler_.plan(records, demand); };
  if (!(co_await core_.store.read(plan)).is_empty())
    co_await core_.store.write([&](Records& records) { plan(records).apply(records); });
}

std::vector<WarmPoolManager::PoolTarget> WarmPoolManager::list_targets(
    Records& records, const std::optional<CreateEvent>& miss) const {
  std::vector<PoolTarget> all;
  for (const Pool& pool : records.pools.list()) {
    if (!pool.enabled) continue;
    if (const auto found = core_.templates.try_resolve(records, pool.org_id, pool.ref()))
      all.push_back({pool.id, found->release, pool.size, pool.target_ready_slots, pool.pace});
  }
  if (!miss) return all;
  if (const auto found = core_.templates.try_resolve(
          records, miss->org, TemplateRef::parse(cat(miss->template_name, '@', miss->digest))))
    all.push_back({{}, found->release, miss->size, spare_engines_});
  return all;
}

Task<> WarmPoolManager::reconcile_slots() {
  constexpr Duration kSpareLifetime = 10min;
  // Starting more slots at once would only occupy threads that requests need.
  constexpr int64_t kMaxWarmingPerNode = 2;
  if (now() - last_miss_at_ > kSpareLifetime) last_miss_.reset();
  std::vector<PoolTarget> targets;
  std::vector<Slot> slots;
  std::set<Location> unusable_nodes;
  // This is copied before the read, so that a slot which becomes ready meanwhile is counted once.
  const auto were_warming = warming_;
  const auto nodes = co_await core_.store.read([&, miss = last_miss_](Records& records) {
    targets = list_targets(records, miss);
    slots = records.slots.list();
    if (targets.empty() && slots.empty()) return size_t{0};
    const std::vector<Node> all = records.nodes.list();
    for (const Node& node : all) {
      if (!node.is_schedulable()) {
        unusable_nodes.insert(node.id);
        continue;
      }
      for (PoolTarget& target : targets) target.slots_by_node[node.id] = 0;
    }
    return all.size() - unusable_nodes.size();
  });
  for (PoolTarget& target : targets) {
    for (const auto& [id, meant_for] : were_warming) {
      if (meant_for.first == target.pool_id) target.count_slot_on(meant_for.second);
    }
  }

  std::vector<SandboxId> unwanted;
  for (const Slot& slot : slots) {
    if (were_warming.contains(slot.id)) continue;
    const auto target =
        std::ranges::find_if(targets, [&](const PoolTarget& each) { return each.is_met_by(slot); });
    const bool is_good = slot.is_ready && !unusable_nodes.contains(slot.node_id) &&
                         core_.fleet.eviction_for(slot.node_id, slot.id) == Fleet::Eviction::none;
    if (is_good && target != targets.end() && target->missing > 0) {
      target->count_slot_on(slot.node_id);
    } else {
      unwanted.push_back(slot.id);
    }
  }
  // Refill the pool that has waited longest first, or a large pool would starve the others until it
  // was full.
  std::ranges::sort(targets, {}, [this](const PoolTarget& target) {
    return progress_[target.pool_id].last_begun;
  });
  for (PoolTarget& target : targets)
    refill(target, kMaxWarmingPerNode * std::max(static_cast<int64_t>(nodes), int64_t{1}));
  for (const SandboxId& id : unwanted) co_await drop(id);
}

void WarmPoolManager::refill(PoolTarget& target, int64_t max_warming) {
  Progress& progress = progress_[target.pool_id];
  std::erase_if(progress.begun, [](Time time) { return now() - time >= RefillRate::kTick; });
  if (now() < progress.next_try) return;
  for (int64_t room = std::min(
           {target.missing, target.pace.refill_per_tick - std::ssize(progress.begun),
            target.pace.max_warming_slots - progress.warming, max_warming - std::ssize(warming_)});
       room > 0; --room) {
    progress.last_begun = now();
    progress.begun.push_back(progress.last_begun);
    ++progress.warming;
    const SandboxId id = SandboxId::generate();
    const Location node = target.next_node();
    target.count_slot_on(node);
    warming_[id] = {target.pool_id, node};
    tasks_.spawn("warming " + id.str(), add_slot(target, id, node));
  }
}

// A failure may leave a slot that is not ready, which the next `reconcile_slots` drops.
Task<> WarmPoolManager::add_slot(PoolTarget target, SandboxId id, Location preferred) {
  Progress& progress = progress_[target.pool_id];
  const Defer done{[&] {
    --progress.warming;
    warming_.erase(id);
    wake();
  }};
  std::string problem;
  try {
    co_return co_await make_slot(target, id, std::move(preferred));
  } catch (const Error& error) {
    problem = error.what();
    if (error.has_reason("spare_impossible")) {
      // Trying again would not help, until another create asks for spares.
      if (last_miss_ && last_miss_->digest == target.release.digest) last_miss_.reset();
      log::info("no spare of ", target.release.template_name, " is kept: ", problem);
      co_return;
    }
    const bool is_transient = error.code() == Code::no_capacity || is_outage(error);
    progress.next_try = now() + (is_transient ? 2s : 10s);
    if (!is_transient)
      log::warn("cannot start ", target.release.template_name, " ahead of time: ", problem);
  }
  co_await set_problem(target, problem);
}

Task<> WarmPoolManager::set_problem(const PoolTarget& target, std::string problem) {
  if (!target.pool_id) co_return;
  co_await core_.store.write([&](Records& records) {
    std::optional<Pool> pool = records.pools.find(*target.pool_id);
    if (pool && std::exchange(pool->problem, problem) != problem) records.pools.save(*pool);
  });
}

Task<> WarmPoolManager::make_slot(const PoolTarget& target, const SandboxId& id,
                                  Location preferred) {
  const PlacementRequest placement{.machine = id,
                                   .size = target.size,
                                   .file_digest = target.release.file_digest,
                                   .preferred = std::move(preferred)};
  const Location node = (co_await core_.fleet.place(placement)).location();
  Slot slot{.id = id,
            .pool_id = target.pool_id,
            .digest = target.release.digest,
            .vcpu = target.size.vcpu,
            .memory_mib = target.size.memory_mib,
            .disk_mib = target.size.disk_mib,
            .is_ready = false,
            .node_id = node,
            .created_at = now()};
  co_await core_.store.write([&](Records& records) { records.slots.save(slot); });
  const node::Create request{
      .machine = id,
      .tenant = {.size = target.size},
      .release = target.release,
      .readiness = target.pool_id ? node::MachineRole::pooled : node::MachineRole::spare};
  co_await core_.fleet.ask(node, request);
  slot.is_ready = true;
  co_await core_.store.write([&](Records& records) {
    // The record is gone if the slot's node has restarted meanwhile, and must then stay gone.
    if (records.slots.find(id)) records.slots.save(slot);
    if (auto pool = target.pool_id ? records.pools.find(*target.pool_id) : std::nullopt;
        pool && std::exchange(pool->problem, std::nullopt))
      records.pools.save(*pool);
  });
}

// The slot is first marked as not ready, so that no create can claim it. Its record is removed only
// after its machine has been destroyed.
Task<> WarmPoolManager::drop(SandboxId id) {
  if (warming_.contains(id)) co_return;
  bool is_lost = false;
  const std::optional<Slot> slot = co_await core_.store.write([&](Records& records) {
    std::optional<Slot> found = records.slots.find(id);
    if (!found) return found;
    is_lost = records.nodes.is_lost(found->node_id);
    if (std::exchange(found->is_ready, false)) records.slots.save(*found);
    return found;
  });
  if (!slot) co_return;
  if (!is_lost && core_.fleet.is_node(slot->node_id))
    co_await core_.fleet.ask(slot->node_id, node::Destroy{id});
  co_await core_.store.write([&](Records& records) { records.slots.remove(*slot); });
  wake();
}

Task<> WarmPoolManager::ensure_bases_periodically() {
  for (;;) {
    std::vector<BasePolicy> policies;
    try {
      policies = co_await core_.store.read(
          [](Records& records) { return records.pools.list_base_policies(); });
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The loop in `run` reads the store too, and logs the error.
    }
    for (const BasePolicy& policy : policies) {
      try {
        if (policy.ensure)
          co_await core_.fleet.for_each_node(
              [&](Location node) { return ensure_base(policy, std::move(node)); });
      } catch (const Error& error) {
        log::warn("cannot make a base snapshot of ", policy.template_name, ": ", error.what());
      }
    }
    co_await sleep_for(5s);
  }
}

Task<> WarmPoolManager::ensure_base(BasePolicy policy, Location node) {
  const auto found = co_await core_.store.read([&](Records& records) {
    return core_.templates.try_resolve(records, policy.org_id,
                                       TemplateRef::parse(policy.template_name));
  });
  if (found)
    co_await core_.fleet.ask(node,
                             node::EnsureBase{found->release, found->size_for(policy.resources)});
}

}  // namespace space::control
