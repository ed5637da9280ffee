#include "control/reconcile/deadline_scheduler.hpp"

#include "control/sandboxes/transitions.hpp"

namespace space::control {

Task<bool> DeadlineScheduler::check_deadlines(Sandbox sandbox) {
  const SandboxId& id = sandbox.id;
  const std::optional<Deadline> deadline = next_deadline(sandbox);
  if (!deadline || deadline->at > clock_.now()) {
    set_alarm(id, deadline ? std::optional{deadline->at} : std::nullopt);
    co_return false;
  }
  // A checkpoint would break port connections and file transfers. While there are any, a periodic
  // checkpoint is postponed, by at most one more interval.
  if (deadline->kind == OperationKind::checkpoint_sandbox &&
      clock_.now() < deadline->at + sandbox.periodic->interval && fleet_.is_node(sandbox.node_id)) {
    if (const node::Status status = co_await fleet_.ask(sandbox.node_id, node::Inspect{id});
        status.has_fragile_calls) {
      set_alarm(id, clock_.now() + 1s);
      co_return false;
    }
  }
  // The store may lag behind. Before acting on an idle deadline, gather the latest uses from this
  // server's memory and from the node.
  ActivityTimes uses;
  sandbox.clocks.merge(activity_.latest(id));
  if (const auto due = next_deadline(sandbox);
      due->is_idle() && due->at <= clock_.now() && sandbox.state == SandboxState::running)
    uses = co_await fleet_.ask(
        sandbox.node_id, node::AskUses{id, sandbox.idle_policy().guest_extension.has_value()});
  uses.merge(activity_.latest(id));

  co_await store_.write([&](store::Records& records) {
    Sandbox stored = store::referenced(records.sandboxes.find(id));
    stored.clocks.merge(uses);
    const std::optional<Deadline> due = next_deadline(stored);
    const bool acts = due && due->at <= clock_.now() && records.operations.open_for(id).empty();
    if (acts && due->kind == OperationKind::checkpoint_sandbox)
      stored.clocks.checkpoint = clock_.now();
    records.sandboxes.save(stored);
    if (acts)
      transitions::enqueue(records, clock_, stored, due->kind,
                           {.automatic = true, .cause = due->cause});
  });
  co_return true;
}

void DeadlineScheduler::set_alarm(const SandboxId& id, std::optional<Time> time) {
  if (const auto old = alarms_.extract(id)) queue_.erase({old.mapped(), id});
  if (!time) return;
  alarms_[id] = *time;
  if (queue_.emplace(*time, id).first == queue_.begin()) earlier_alarm_.notify_all();
}

Task<> DeadlineScheduler::run(std::function<void(const SandboxId&)> on_alarm) {
  // Sleeps are short, because the host's clock may be adjusted during one.
  constexpr Duration kMaxSleep = 1min;
  for (;;) {
    while (!queue_.empty() && queue_.begin()->first <= clock_.now()) {
      const SandboxId id = queue_.begin()->second;
      set_alarm(id, std::nullopt);
      on_alarm(id);
    }
    const Time next = queue_.empty() ? Time::max() : queue_.begin()->first;
    Task<> sooner =
        earlier_alarm_.until([&] { return !queue_.empty() && queue_.begin()->first < next; });
    co_await race(std::move(sooner), clock_.sleep_until(std::min(next, clock_.now() + kMaxSleep)));
  }
}

}  // namespace space::control
