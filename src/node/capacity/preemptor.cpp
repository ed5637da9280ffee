#include "node/capacity/preemptor.hpp"

#include "base/log.hpp"

namespace space::node {

Task<> Preemptor::run() {
  for (;;) {
    co_await monitor_.until_short_of_memory();
    bool has_freed = false;
    try {
      has_freed = co_await evict_pool_slot();
      // Never suspend the only sandbox, since no other would benefit from the memory.
      if (const std::vector<SandboxId> candidates = longest_idle_first();
          !has_freed && candidates.size() > 1)
        has_freed = co_await suspend_first_of(candidates);
      monitor_.check();
    } catch (const Error& error) {
      log::warn("cannot free memory: ", error.what());
    }
    if (!has_freed) co_await sleep_for(1s);
  }
}

Task<bool> Preemptor::make_room(bool may_preempt) {
  // Without a minimum idle time, two busy sandboxes would keep suspending each other.
  static constexpr Duration kMinIdleTime = 2s;
  if (co_await evict_pool_slot()) co_return true;
  if (!may_preempt) co_return false;
  std::vector<SandboxId> idle = longest_idle_first();
  std::erase_if(idle, [this](const SandboxId& id) {
    const std::shared_ptr<Machine> machine = table_.machine(id);
    return machine->has_open_calls() || now() - machine->last_used() < kMinIdleTime;
  });
  co_return co_await suspend_first_of(std::move(idle));
}

Task<bool> Preemptor::evict_pool_slot() {
  const std::optional<SandboxId> id = co_await control_plane_.ask(GiveUpSlot{});
  if (id) co_await calls_.ask(Destroy{*id});
  co_return id.has_value();
}

Task<bool> Preemptor::suspend_first_of(std::vector<SandboxId> candidates) {
  for (const SandboxId& id : candidates) {
    const Preempted result = co_await control_plane_.ask(Preempt{id, PreemptionReason::memory});
    if (!result.is_suspended) continue;
    log::warn(id, " has been suspended to free memory, and wakes at its next use");
    co_return true;
  }
  co_return false;
}

// Returns the running sandboxes in the order in which to suspend them: first those with no open
// call, then within each group those that are not held, and then the least recently used.
std::vector<SandboxId> Preemptor::longest_idle_first() const {
  std::vector<SandboxId> ids;
  for (const auto& [id, machine] : table_.machines()) {
    if (machine->role() == MachineRole::in_use && !machine->has_ended()) ids.push_back(id);
  }
  std::ranges::sort(ids, {}, [this](const SandboxId& id) {
    const Machine& machine = *table_.machines().at(id);
    return std::tuple{machine.has_open_calls(), machine.health().held_for.has_value(),
                      machine.last_used()};
  });
  return ids;
}

Task<SuspendReport> Preemptor::suspend_all() {
  SuspendReport report;
  // Repeat until no new machine appears, because operations that were accepted earlier may still
  // start machines.
  std::set<SandboxId> tried;
  for (;;) {
    std::vector<SandboxId> round = longest_idle_first();
    std::erase_if(round, [&](const SandboxId& id) { return !tried.insert(id).second; });
    if (round.empty()) co_return report;
    TaskGroup suspends{co_await boost::asio::this_coro::executor};
    co_await finally(suspend_round(round, suspends, report), suspends.stop());
  }
}

Task<> Preemptor::suspend_round(const std::vector<SandboxId>& ids, TaskGroup& suspends,
                                SuspendReport& report) {
  constexpr size_t kMaxAtOnce = 8;
  for (const SandboxId& id : ids) {
    co_await suspends.until_below(kMaxAtOnce);
    suspends.spawn("suspending " + id.str(), suspend_for_shutdown(id, report));
  }
  co_await suspends.until_below(1);
}

Task<> Preemptor::suspend_for_shutdown(SandboxId id, SuspendReport& report) {
  try {
    const Preempted result = co_await control_plane_.ask(Preempt{id, PreemptionReason::shutdown});
    if (result.is_suspended) ++report.suspended;
    if (result.failure) report.failures[id] = result.failure->message;
  } catch (const Error& error) {
    report.failures[id] = error.what();
  }
}

}  // namespace space::node
