#include "control/timekeeper.hpp"

#include "base/log.hpp"
#include "control/ledger.hpp"

namespace space::control {

Task<bool> Timekeeper::attend(Sandbox sandbox) {
  const SandboxId& id = sandbox.id;
  const std::optional<Deadline> deadline = next_deadline(sandbox);
  if (!deadline || deadline->at > now()) {
    set_alarm(id, deadline ? std::optional{deadline->at} : std::nullopt);
    co_return false;
  }
  // A periodic checkpoint would end port connections and transfers, so it waits up to one more
  // interval.
  if (deadline->kind == OperationKind::checkpoint_sandbox &&
      now() < deadline->at + sandbox.periodic->interval && worker_.is_running(id) &&
      worker_.machine(id)->has_fragile_calls()) {
    set_alarm(id, now() + 1s);
    co_return false;
  }
  Clocks uses;
  sandbox.clocks.merge(activity_.latest(id));
  if (const auto due = next_deadline(sandbox);
      due->is_idle && due->at <= now() && sandbox.state == SandboxState::running)
    uses = co_await ask_guest(sandbox);
  uses.merge(activity_.latest(id));

  co_await store_.write([&](store::Records& records) {
    Sandbox stored = store::referenced(records.sandbox(id));
    // One from before there were clocks starts them now.
    if (stored.clocks.access == Time{}) uses.note(Use::command, now());
    stored.clocks.merge(uses);
    const std::optional<Deadline> due = next_deadline(stored);
    const bool acts = due && due->at <= now() && records.open_operations(id).empty();
    if (acts && due->kind == OperationKind::checkpoint_sandbox) stored.clocks.checkpoint = now();
    records.save(stored);
    if (acts) ledger::enqueue(records, stored, due->kind, {.automatic = true});
  });
  co_return true;
}

Task<Clocks> Timekeeper::ask_guest(const Sandbox& sandbox) {
  Clocks uses;
  try {
    if (sandbox.idle_policy().guest_extension && co_await is_computing(sandbox.id))
      uses.guest = now();
    const Time command = co_await last_command(sandbox.id);
    uses.note(Use::command, command);
  } catch (const Error& error) {
    if (error.code() == Code::cancelled) throw;
    log::warn(sandbox.id, " counts as idle: ", error.what());
  }
  co_return uses;
}

// A terminal does not count: one that a client has left behind would keep its sandbox for ever.
Task<Time> Timekeeper::last_command(const SandboxId& id) {
  constexpr size_t kMostProcesses = 1024;
  const auto guest = co_await worker_.call(id);
  co_await guest->send(protocol::ListProcesses{.include_ended = true});
  std::vector<protocol::ProcessInfo> processes;
  co_await with_deadline(worker_.settings().agent_limit, "listing its commands",
                         guest->collect<protocol::Ok>(processes, kMostProcesses));
  Time last;
  for (const protocol::ProcessInfo& process : processes) {
    if (!process.process_id.starts_with(SessionTag::kPrefix)) continue;
    last = std::max(last,
                    process.outcome ? Time{Duration{process.outcome->unix_time_us}} : Time::max());
  }
  co_return std::min(last, now());
}

Task<bool> Timekeeper::is_computing(const SandboxId& id) {
  constexpr Duration kSample = 500ms;
  const worker::Stats before = co_await worker_.stats(id);
  co_await sleep_for(kSample);
  const worker::Stats after = co_await worker_.stats(id);
  co_return Duration{after.usage.cpu_us - before.usage.cpu_us} > kSample / 10;
}

void Timekeeper::set_alarm(const SandboxId& id, std::optional<Time> time) {
  if (const auto old = alarms_.extract(id)) in_order_.erase({old.mapped(), id});
  if (!time) return;
  alarms_[id] = *time;
  if (in_order_.emplace(*time, id).first == in_order_.begin()) earlier_.notify_all();
}

Task<> Timekeeper::run(std::function<void(const SandboxId&)> ring) {
  constexpr Duration kLongestSleep = 1min;  // The host's clock may be set meanwhile.
  for (;;) {
    while (!in_order_.empty() && in_order_.begin()->first <= now()) {
      const SandboxId id = in_order_.begin()->second;
      set_alarm(id, std::nullopt);
      ring(id);
    }
    const Time next = in_order_.empty() ? Time::max() : in_order_.begin()->first;
    Task<> sooner =
        earlier_.until([&] { return !in_order_.empty() && in_order_.begin()->first < next; });
    co_await finishes_within(std::min(next - now(), kLongestSleep), std::move(sooner));
  }
}

}  // namespace space::control
