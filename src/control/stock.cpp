#include "control/stock.hpp"

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

#include "base/defer.hpp"
#include "base/fault.hpp"
#include "base/log.hpp"
#include "worker/guest_command.hpp"

namespace space::control {

using store::Records;

Stock::Order Stock::claim(Records& records, const Release& release, Sandbox& sandbox) {
  Resources& asked = sandbox.spec.resources;
  Order order{release, sandbox.spec.size()};
  Resources required{.disk_mib = asked.disk_mib};
  if (asked.vcpu || asked.memory_mib)
    std::tie(required.vcpu, required.memory_mib) =
        std::pair{order.size.vcpu, order.size.memory_mib};
  const std::optional<Slot> slot = records.slot_for(release.digest, order.size, required);
  if (!slot) return order;
  std::optional<Pool> pool = slot->pool_id ? records.pool(*slot->pool_id) : std::nullopt;
  if (slot->pool_id && !(pool && pool->enabled)) return order;  // It is about to go.

  records.remove(*slot);
  sandbox.id = slot->id;
  if (slot->size() != order.size) asked = {slot->vcpu, slot->memory_mib, slot->disk_mib};
  if (pool) {
    ++pool->claimed_slots;
    records.save(*pool);
  }
  return {release, slot->size(), pool.has_value()};
}

void Stock::note(const Order& order) {
  constexpr size_t kMostSightings = 10'000;
  if (sightings_.size() == kMostSightings) sightings_.pop_front();
  sightings_.push_back({now(), order.release.digest, order.size});
  if (!order.was_pooled) std::tie(last_miss_, last_miss_at_) = std::pair{order, now()};
  wake();
}

void Stock::wake() {
  is_due_ = true;
  woken_.notify_all();
}

std::optional<std::string> Stock::problem_of(const PoolId& pool) const {
  return progress_.contains(pool) ? progress_.at(pool).problem : std::nullopt;
}

Task<Stock::Room> Stock::room() {
  const auto slots = co_await on_.store.read([](Records& records) { return records.slots(); });
  const worker::NodeMemory& memory = on_.worker.memory();
  const worker::Admission& admission = on_.worker.admission();
  co_return Room{memory.total_mib(),
                 memory.free_mib(),
                 admission.committed_mib(),
                 on_.worker.settings().capacity.overcommit,
                 admission.waiting(),
                 std::ranges::count_if(
                     slots, [](const Slot& slot) { return slot.is_ready && !slot.pool_id; })};
}

Task<std::set<SandboxId>> Stock::start() {
  std::set<SandboxId> kept;
  for (const Slot& slot :
       co_await on_.store.read([](Records& records) { return records.slots(); })) {
    try {
      if (co_await is_current(slot)) {
        co_await on_.worker.shelve(on_.runtime, slot.id);
        kept.insert(slot.id);
        continue;
      }
    } catch (const Error& error) {
      if (error.code() == Code::cancelled) throw;
      log::warn("cannot keep the slot ", slot.id, ": ", error.what());
    }
    co_await drop(slot);
  }
  on_.worker.admission().on_shortage([this] { return drop_one(); });
  tasks_.spawn("keeping pools", run());
  tasks_.spawn("keeping base snapshots", keep_bases());
  co_return kept;
}

Task<bool> Stock::is_current(const Slot& slot) {
  if (!slot.is_ready || !on_.worker.is_running(slot.id)) co_return false;
  const std::optional<worker::Origin> origin = co_await on_.worker.origin_of(slot.id);
  if (!origin) co_return false;
  const worker::BootRequest request{.size = origin->size, .image = origin->image};
  co_return co_await on_.worker.fingerprint(on_.runtime, request) == slot.fingerprint;
}

Task<> Stock::stop() {
  on_.worker.admission().on_shortage({});
  co_await tasks_.stop();
  // No server could adopt a spare.
  for (const Slot& slot :
       co_await on_.store.read([](Records& records) { return records.slots(); })) {
    if (!slot.pool_id) co_await drop(slot);
  }
}

Task<> Stock::run() {
  for (;;) {
    is_due_ = false;
    Duration pause = Pace::kTick;
    try {
      co_await review();
    } catch (const Error& error) {
      if (error.code() == Code::cancelled) throw;
      log::warn("keeping pools: ", error.what());
      pause *= 10;
    }
    co_await finishes_within(pause, woken_.until([this] { return is_due_; }));
    co_await until_quiet();
  }
}

// Long enough after a create for its first command, but a steady stream cannot put it off for ever.
Task<> Stock::until_quiet() {
  constexpr Duration kQuiet = 100ms;
  for (const Time limit = now() + Pace::kTick; now() < limit;) {
    const bool is_after_create = !sightings_.empty() && now() - sightings_.back().time < kQuiet;
    if (!is_after_create && on_.worker.admission().is_quiet()) co_return;
    co_await sleep_for(kQuiet / 2);
  }
}

Task<> Stock::scale() {
  while (!sightings_.empty() && now() - sightings_.front().time > PoolPolicy::kDemandWindow)
    sightings_.pop_front();
  const auto demand = [seen = sightings_](const std::string& digest, const Size& size) {
    return std::ranges::count_if(
        seen, [&](const Sighting& each) { return each.digest == digest && each.size == size; });
  };
  const auto plan = [&](Records& records) { return autoscaler_.plan(records, demand); };
  if (!(co_await on_.store.read(plan)).is_empty())
    co_await on_.store.write([&](Records& records) { plan(records).apply(records); });
}

Task<> Stock::review() {
  constexpr Duration kSpareLifetime = 10min;
  co_await scale();
  std::vector<Want> wants;
  std::vector<Slot> slots;
  const std::set<SandboxId> were_warming = warming_;
  co_await on_.store.read([&](Records& records) {
    slots = records.slots();
    for (const Pool& pool : records.pools()) {
      if (!pool.enabled) continue;
      if (const auto found = on_.templates.peek(records, pool.org_id, pool.ref()))
        wants.push_back({pool.id, found->release, pool.size, pool.target_ready_slots, pool.pace});
    }
  });
  if (last_miss_ && now() - last_miss_at_ < kSpareLifetime)
    wants.push_back({{}, last_miss_->release, last_miss_->size, settings_.spare_engines});
  // Counted as of the read: one that has become ready since is not missing.
  for (Want& want : wants) want.count -= progress_[want.pool_id].warming;

  std::vector<Slot> unwanted;
  for (const Slot& slot : slots) {
    if (warming_.contains(slot.id)) continue;
    const auto want =
        std::ranges::find_if(wants, [&](const Want& each) { return each.is_met_by(slot); });
    const bool is_good =
        (slot.is_ready || were_warming.contains(slot.id)) && on_.worker.is_running(slot.id);
    if (is_good && want != wants.end() && want->count > 0) {
      --want->count;
    } else {
      unwanted.push_back(slot);
    }
  }
  for (const Want& want : wants) refill(want, want.count);
  for (const Slot& slot : unwanted) co_await drop(slot);
}

void Stock::refill(const Want& want, int64_t missing) {
  Progress& progress = progress_[want.pool_id];
  std::erase_if(progress.begun, [](Time time) { return now() - time >= Pace::kTick; });
  if (missing <= 0) progress.problem.reset();
  if (missing <= 0 || now() < progress.next_try) return;
  const worker::Admission& admission = on_.worker.admission();
  if (!admission.has_room_ahead(worker::Worker::need_of({.size = want.size}))) {
    if (admission.is_quiet()) progress.problem = "the node has no memory to spare";
    return;
  }
  // More than the node has cores would only hold threads that requests need.
  const int64_t cores = std::min(std::thread::hardware_concurrency(), 4U);
  int64_t room =
      std::min({missing, want.pace.refill_per_tick - std::ssize(progress.begun),
                want.pace.max_warming_slots - progress.warming, cores - std::ssize(warming_)});
  for (; room > 0; --room) {
    progress.begun.push_back(now());
    ++progress.warming;
    const Slot slot{.id = SandboxId::generate(),
                    .pool_id = want.pool_id,
                    .digest = want.release.digest,
                    .vcpu = want.size.vcpu,
                    .memory_mib = want.size.memory_mib,
                    .disk_mib = want.size.disk_mib,
                    .created_at = now()};
    warming_.insert(slot.id);
    tasks_.spawn("warming " + slot.id.str(), add_slot(want, slot));
  }
}

Task<> Stock::add_slot(Want want, Slot slot) {
  constexpr Duration kRetryPause = 10s;
  Progress& progress = progress_[want.pool_id];
  const Defer done{[&] {
    --progress.warming;
    warming_.erase(slot.id);
    wake();
  }};
  try {
    co_await on_failure(make_slot(want, slot), discard(slot));
    progress.problem.reset();
  } catch (...) {
    const Error error = Error::from();
    if (error.code() == Code::cancelled) throw;
    const bool is_crowded = error.code() == Code::no_capacity;
    progress.problem = error.what();
    progress.next_try = now() + (is_crowded ? Pace::kTick : kRetryPause);
    if (!is_crowded)
      log::warn("cannot start ", want.release.template_name, " ahead of time: ", error.what());
  }
}

Task<> Stock::make_slot(const Want& want, Slot& slot) {
  const worker::Library::Loan loan = co_await on_.templates.library().borrow(want.release);
  const worker::BootRequest request{
      .id = slot.id,
      .size = want.size,
      .image = loan.image,
      .readiness = slot.pool_id ? worker::Readiness::pooled : worker::Readiness::spare};
  slot.fingerprint = co_await on_.worker.fingerprint(on_.runtime, request);
  co_await on_.store.write([&](Records& records) { records.save(slot); });
  co_await on_.bases.create(on_.runtime, request);
  if (slot.pool_id) {
    co_await worker::warm_up(on_.worker, slot.id);

    co_await on_.worker.shelve(on_.runtime, slot.id);
  }
  fault_point("slot.made");
  slot.is_ready = true;
  co_await on_.store.write([&](Records& records) { records.save(slot); });
}

// False if a create has taken it.
Task<bool> Stock::drop(Slot slot) {
  if (!co_await on_.store.write([&](Records& records) { return records.remove(slot); }))
    co_return false;
  co_await on_.worker.destroy(slot.id);
  co_await on_.egress.forget(slot.id);
  co_return true;
}

Task<> Stock::discard(Slot slot) { co_await drop(std::move(slot)); }

// Spares go first, and then the newest.
Task<bool> Stock::drop_one() {
  std::vector<Slot> slots =
      co_await on_.store.read([](Records& records) { return records.slots(); });
  std::ranges::sort(slots, {},
                    [](const Slot& slot) { return std::pair{!slot.pool_id, slot.created_at}; });
  for (; !slots.empty(); slots.pop_back()) {
    if (slots.back().is_ready && co_await drop(slots.back())) co_return true;
  }
  co_return false;
}

Task<> Stock::keep_bases() {
  for (;; co_await sleep_for(5s)) {
    try {
      for (const BasePolicy& policy :
           co_await on_.store.read([](Records& records) { return records.base_policies(); })) {
        if (policy.ensure) co_await ensure_base(policy);
      }
    } catch (const Error& error) {
      if (error.code() == Code::cancelled) throw;
      log::warn("keeping base snapshots: ", error.what());
    }
  }
}

Task<> Stock::ensure_base(const BasePolicy& policy) {
  const auto found = co_await on_.store.read([&](Records& records) {
    return on_.templates.peek(records, policy.org_id, TemplateRef::parse(policy.template_name));
  });
  if (!found) co_return;
  const worker::Library::Loan loan = co_await on_.templates.library().borrow(found->release);
  worker::BootRequest request{.size = policy.resources.or_else(found->resources()).size(),
                              .image = loan.image};
  co_await on_.bases.ensure(on_.runtime, std::move(request));
}

}  // namespace space::control
