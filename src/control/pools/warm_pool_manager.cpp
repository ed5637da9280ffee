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
  CreateEvent order{sandbox.org_id, release.template_name, release.digest, sandbox.spec.size()};
  Resources required{.disk_mib = asked.disk_mib};
  if (asked.vcpu || asked.memory_mib)
    std::tie(required.vcpu, required.memory_mib) =
        std::pair{order.size.vcpu, order.size.memory_mib};
  const std::optional<Slot> slot =
      records.slots.find_best_ready(release.digest, order.size, required);
  if (!slot) return order;
  std::optional<Pool> pool = slot->pool_id ? records.pools.find(*slot->pool_id) : std::nullopt;
  if (slot->pool_id && !(pool && pool->enabled)) return order;  // It is about to go.
  if (slot->node_id) {
    const Node node = store::referenced(records.nodes.find(*slot->node_id));
    if (!node.takes_work() || (sandbox.spec.engine && node.host.engine != sandbox.engine))
      return order;
  }
  if (slot->size() != order.size) {
    Sandbox resized = sandbox;
    resized.spec.resources = {slot->vcpu, slot->memory_mib, slot->disk_mib};
    if (quotas.refusal(records, sandbox.org_id, ResourceUsage::of(resized))) return order;
    sandbox = std::move(resized);
  }
  records.slots.remove(*slot);
  std::tie(sandbox.id, sandbox.node_id, order.size, order.was_pooled) =
      std::tuple{slot->id, slot->node_id, slot->size(), pool.has_value()};
  if (pool) {
    ++pool->claimed_slots;
    records.pools.save(*pool);
  }
  return order;
}

void WarmPoolManager::start() {
  subscriptions_.push_back(core_.bus.listen(Topic::pools, [this](std::string_view) { wake(); }));
  subscriptions_.push_back(core_.bus.listen(Topic::demand, [this](std::string_view order) {
    note(from_json<CreateEvent>(parse_json(order, "an order")));
  }));
  tasks_.spawn("keeping pools", run());
  tasks_.spawn("keeping base snapshots", keep_bases());
}

Task<> WarmPoolManager::stop() {
  subscriptions_.clear();
  return tasks_.stop();
}

void WarmPoolManager::note(const CreateEvent& order) {
  constexpr size_t kMaxOrders = 10'000;
  if (orders_.size() == kMaxOrders) orders_.pop_front();
  orders_.emplace_back(now(), order);
  if (!order.was_pooled) std::tie(last_miss_, last_miss_at_) = std::pair{order, now()};
  wake();
}

void WarmPoolManager::wake() {
  is_due_ = true;
  woken_.notify_all();
}

Task<> WarmPoolManager::run() {
  constexpr Duration kQuiet = 100ms;  // Long enough after a create for its first command.
  for (;;) {
    is_due_ = false;
    Duration pause = RefillRate::kTick;
    try {
      co_await scale();
      co_await review();
    } catch (const Error& error) {
      log::warn("keeping pools: ", error.what());
      pause *= 5;
    }
    co_await finishes_within(pause, woken_.until([this] { return is_due_; }));
    // A steady stream of creates cannot put it off for ever.
    for (const Time limit = now() + RefillRate::kTick;
         now() < limit && !orders_.empty() && now() - orders_.back().first < kQuiet;)
      co_await sleep_for(kQuiet / 2);
  }
}

Task<> WarmPoolManager::scale() {
  while (!orders_.empty() && now() - orders_.front().first > PoolPolicy::kDemandWindow)
    orders_.pop_front();
  std::map<std::tuple<std::string, int64_t, int64_t>, int64_t> counts;
  for (const auto& [time, order] : orders_)
    ++counts[{order.digest, order.size.vcpu, order.size.memory_mib}];
  const auto demand = [&](const std::string& digest, const Size& size) {
    return counts[{digest, size.vcpu, size.memory_mib}];
  };
  const auto plan = [&](Records& records) { return autoscaler_.plan(records, demand); };
  if (!(co_await core_.store.read(plan)).is_empty())
    co_await core_.store.write([&](Records& records) { plan(records).apply(records); });
}

std::vector<WarmPoolManager::PoolTarget> WarmPoolManager::wants(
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

Task<> WarmPoolManager::review() {
  constexpr Duration kSpareLifetime = 10min;
  // More would only hold threads that requests need.
  constexpr int64_t kMaxWarmingPerNode = 2;
  if (now() - last_miss_at_ > kSpareLifetime) last_miss_.reset();
  std::vector<PoolTarget> wanted;
  std::vector<Slot> slots;
  std::set<Location> closed;
  // As of before the read, so that one which becomes ready meanwhile counts once.
  const auto [were_warming, progress] = std::pair{warming_, progress_};
  const auto nodes = co_await core_.store.read([&, miss = last_miss_](Records& records) {
    wanted = wants(records, miss);
    slots = records.slots.list();
    if (wanted.empty() && slots.empty()) return size_t{0};
    const std::vector<Node> all = records.nodes.list();
    for (const Node& node : all) {
      if (!node.takes_work()) closed.insert(node.id);
    }
    return all.size() - closed.size();
  });
  for (PoolTarget& want : wanted)
    want.missing -= progress.contains(want.pool_id) ? progress.at(want.pool_id).warming : 0;

  std::vector<SandboxId> unwanted;
  for (const Slot& slot : slots) {
    if (were_warming.contains(slot.id)) continue;
    const auto want =
        std::ranges::find_if(wanted, [&](const PoolTarget& each) { return each.is_met_by(slot); });
    const bool is_good = slot.is_ready && !closed.contains(slot.node_id) &&
                         core_.fleet.notice_for(slot.node_id, slot.id) == Fleet::Notice::none;
    if (is_good && want != wanted.end() && want->missing > 0) {
      --want->missing;
    } else {
      unwanted.push_back(slot.id);
    }
  }
  // In turns, or a large pool would keep the others empty until it was full.
  std::ranges::sort(wanted, {},
                    [this](const PoolTarget& want) { return progress_[want.pool_id].last_begun; });
  for (const PoolTarget& want : wanted)
    refill(want, kMaxWarmingPerNode * std::max(static_cast<int64_t>(nodes), int64_t{1}));
  for (const SandboxId& id : unwanted) co_await drop(id);
}

void WarmPoolManager::refill(const PoolTarget& want, int64_t most_at_once) {
  Progress& progress = progress_[want.pool_id];
  std::erase_if(progress.begun, [](Time time) { return now() - time >= RefillRate::kTick; });
  if (now() < progress.next_try) return;
  for (int64_t room = std::min(
           {want.missing, want.pace.refill_per_tick - std::ssize(progress.begun),
            want.pace.max_warming_slots - progress.warming, most_at_once - std::ssize(warming_)});
       room > 0; --room) {
    progress.begun.push_back(progress.last_begun = now());
    ++progress.warming;
    const SandboxId id = *warming_.insert(SandboxId::generate()).first;
    tasks_.spawn("warming " + id.str(), add_slot(want, id));
  }
}

// What a failure leaves is a slot that is not ready, which the next review drops.
Task<> WarmPoolManager::add_slot(PoolTarget want, SandboxId id) {
  Progress& progress = progress_[want.pool_id];
  const Defer done{[&] {
    --progress.warming;
    warming_.erase(id);
    wake();
  }};
  std::string problem;
  try {
    co_return co_await make_slot(want, id);
  } catch (const Error& error) {
    problem = error.what();
    const bool will_pass = error.code() == Code::no_capacity || is_outage(error);
    progress.next_try = now() + (will_pass ? 2s : 10s);
    if (!will_pass)
      log::warn("cannot start ", want.release.template_name, " ahead of time: ", problem);
  }
  co_await set_problem(want, problem);
}

Task<> WarmPoolManager::set_problem(const PoolTarget& want, std::string problem) {
  if (!want.pool_id) co_return;
  co_await core_.store.write([&](Records& records) {
    std::optional<Pool> pool = records.pools.find(*want.pool_id);
    if (pool && std::exchange(pool->problem, problem) != problem) records.pools.save(*pool);
  });
}

Task<> WarmPoolManager::make_slot(const PoolTarget& want, const SandboxId& id) {
  const PlacementRequest need{
      .machine = id, .size = want.size, .file_digest = want.release.file_digest};
  const Location node = (co_await core_.fleet.place(need)).location();
  Slot slot{id,
            want.pool_id,
            want.release.digest,
            want.size.vcpu,
            want.size.memory_mib,
            want.size.disk_mib,
            false,
            node,
            now()};
  co_await core_.store.write([&](Records& records) { records.slots.save(slot); });
  const node::Create request{
      .machine = id,
      .tenant = {.size = want.size},
      .release = want.release,
      .readiness = want.pool_id ? node::MachineRole::pooled : node::MachineRole::spare};
  co_await core_.fleet.ask(node, request);
  slot.is_ready = true;
  co_await core_.store.write([&](Records& records) {
    if (records.slots.find(id)) records.slots.save(slot);  // Unless its node has restarted since.
    if (auto pool = want.pool_id ? records.pools.find(*want.pool_id) : std::nullopt;
        pool && std::exchange(pool->problem, std::nullopt))
      records.pools.save(*pool);
  });
}

// No create takes one that is not ready, and the record stays until the machine has gone.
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

Task<> WarmPoolManager::keep_bases() {
  for (;; co_await sleep_for(5s)) {
    std::vector<BasePolicy> policies;
    try {
      policies = co_await core_.store.read(
          [](Records& records) { return records.pools.list_base_policies(); });
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The next review reports it.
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
