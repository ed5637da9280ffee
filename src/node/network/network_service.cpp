#include "node/network/network_service.hpp"

#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "base/log.hpp"

namespace space::node {

namespace {

// Runs `work`, and only logs a failure, so that one sandbox's error does not affect the others.
Task<> logging_failure(SandboxId id, Task<> work) {
  try {
    co_await std::move(work);
  } catch (const Error& error) {
    log::warn("cannot set up the network of ", id, ": ", error.what());
  }
}

}  // namespace

void NetworkService::use(std::string trust_anchor) {
  table_.use_network({std::move(trust_anchor), [this](const SandboxId& id) { return connect(id); },
                      [this](const SandboxId& id) { return disconnect(id); }});
}

Task<> NetworkService::stop() {
  table_.use_network({});
  return gateway_.stop();
}

Task<> NetworkService::connect(SandboxId id) {
  sent_[id].digest.clear();
  co_await send_rules(std::move(id), Update::attach);
}

Task<> NetworkService::send_rules(SandboxId id, Update update) {
  const bool attaches = update == Update::attach;
  const Hold held = send_locks_.hold(id);
  const Semaphore::Permit turn = co_await held->acquire();
  if (!sent_.contains(id)) co_return;
  AskRules question{id, attaches ? "" : sent_[id].digest};
  if (build_guests_.contains(id)) question.of_build = build_guests_.at(id);
  const std::optional<Rules> rules = co_await control_plane_.ask(question);
  if (!rules) {
    if (sent_.erase(id) > 0 && !attaches) co_await release(gateway::Verb::detach, id);
    co_return;
  }
  // Unless `is_open` is set, the gateway only refuses and logs connections. The sandbox can run
  // without that, so a failure to attach it is only logged.
  Task<> applied = apply(id, *rules, update);
  Task<> checked =
      rules->is_open || !attaches ? std::move(applied) : logging_failure(id, std::move(applied));
  co_await std::move(checked);
}

Task<> NetworkService::apply(SandboxId id, Rules rules, Update update) {
  const bool attaches = update == Update::attach;
  if (!sent_.contains(id)) co_return;
  const std::shared_ptr<Machine> machine = table_.machine(id);
  const bool steers = rules.is_open && !sent_[id].is_steered;
  std::optional<runtime::EgressListeners> listeners;
  if (steers || attaches) {
    co_await offload([&] {
      if (steers) runtime::divert_tcp_to_gateway(machine->link());
      if (attaches) listeners = runtime::open_egress_listeners(machine->link());
    });
  }
  bool is_attached = true;
  if (rules.charter && sent_.contains(id)) {
    gateway::Request request{.verb = attaches ? gateway::Verb::attach : gateway::Verb::amend,
                             .sandbox = id,
                             .charter = rules.charter};
    is_attached =
        (co_await gateway_.ask(std::move(request), std::move(listeners))).is_attached || attaches;
  }
  if (sent_.contains(id))
    sent_[id] = {is_attached ? rules.digest : "", sent_[id].is_steered || steers,
                 rules.follows_files};
  if (rules.problem) throw rules.problem->error();
}

Task<> NetworkService::disconnect(SandboxId id) {
  if (sent_.erase(id) > 0) co_await release(gateway::Verb::detach, id);
}

Task<> NetworkService::forget(SandboxId id) {
  build_guests_.erase(id);
  co_await release(gateway::Verb::forget, std::move(id));
}

Task<> NetworkService::release(gateway::Verb verb, SandboxId id) {
  gateway::Request request{verb, id};
  try {
    co_await gateway_.ask(std::move(request));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A gateway that fails is killed, which also drops the sandbox.
  }
}

Task<> NetworkService::refresh(SandboxId id) {
  if (!table_.is_running(id)) co_return;
  const Update update = sent_[id].digest.empty() ? Update::attach : Update::amend;
  co_await send_rules(id, update);
}

Task<> NetworkService::refresh_all() {
  for (const auto& [id, sent] : std::map{sent_})
    co_await logging_failure(id, send_rules(id, Update::amend));
}

Task<> NetworkService::connect_all() {
  for (const auto& [id, machine] : std::map{table_.machines()}) {
    if (table_.is_running(id)) co_await logging_failure(id, connect(id));
  }
}

Task<> NetworkService::disconnect_all() {
  for (const auto& [id, sent] : std::exchange(sent_, {}))
    co_await release(gateway::Verb::detach, id);
}

Task<> NetworkService::run() {
  return race(reconnect_after_gateway_loss(), refresh_periodically());
}

Task<> NetworkService::reconnect_after_gateway_loss() {
  for (;;) {
    co_await gateway_.until_lost();
    // Pause, so that a guest which can crash the gateway cannot cause a busy loop of restarts.
    co_await sleep_for(250ms);
    for (const auto& [id, sent] : std::map{sent_}) {
      if (sent_.contains(id)) co_await logging_failure(id, connect(id));
    }
  }
}

Task<> NetworkService::refresh_periodically() {
  constexpr uint64_t kRoundsInAMinute = 12;
  std::set<SandboxId> unattached;
  for (uint64_t rounds = 1;; ++rounds) {
    co_await sleep_for(5s);
    // A machine that is unattached in two consecutive rounds is not just in the middle of
    // attaching, so connect it again.
    const std::set<SandboxId> suspects = std::exchange(unattached, {});
    for (const auto& [id, sent] : std::map{sent_}) {
      if (!sent_.contains(id)) continue;
      if (!sent.digest.empty()) {
        // Poll, because secret files change without notice, and a RefreshNetwork may have been
        // lost.
        if (sent.follows_files || (sent.is_steered && rounds % kRoundsInAMinute == 0))
          co_await logging_failure(id, send_rules(id, Update::amend));
      } else if (suspects.contains(id)) {
        co_await logging_failure(id, connect(id));
      } else {
        unattached.insert(id);
      }
    }
  }
}

Task<gateway::Report> NetworkService::report(SandboxId id, bool with_log) {
  return gateway_.ask(
      {.verb = gateway::Verb::report, .sandbox = std::move(id), .with_log = with_log});
}

}  // namespace space::node
