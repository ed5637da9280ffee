#include "node/network/network_service.hpp"

#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "base/log.hpp"

namespace space::node {

using gateway::Verb;

namespace {

// One sandbox's trouble must not keep the others from their turn.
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
  told_[id].digest.clear();
  co_await tell(std::move(id), Update::attach);
}

Task<> NetworkService::tell(SandboxId id, Update update) {
  const bool attaches = update == Update::attach;
  const Hold held = telling_.hold(id);
  const Semaphore::Permit turn = co_await held->acquire();
  if (!told_.contains(id)) co_return;
  AskRules question{id, attaches ? "" : told_[id].digest};
  if (guests_.contains(id)) question.of_build = guests_.at(id);
  const std::optional<Rules> rules = co_await control_plane_.ask(question);
  if (!rules) {
    if (told_.erase(id) > 0 && !attaches) co_await let_go(Verb::detach, id);
    co_return;
  }
  // With no policy, the gateway only refuses and logs, and the sandbox can do without that.
  Task<> applied = apply(id, *rules, update);
  Task<> judged =
      rules->is_open || !attaches ? std::move(applied) : logging_failure(id, std::move(applied));
  co_await std::move(judged);
}

Task<> NetworkService::apply(SandboxId id, Rules rules, Update update) {
  const bool attaches = update == Update::attach;
  if (!told_.contains(id)) co_return;
  const std::shared_ptr<Machine> machine = table_.machine(id);
  const bool steers = rules.is_open && !told_[id].is_steered;
  std::optional<runtime::EgressListeners> way;
  if (steers || attaches) {
    co_await offload([&] {
      if (steers) runtime::steer(machine->link());
      if (attaches) way = runtime::open_egress_listeners(machine->link());
    });
  }
  bool is_attached = true;
  if (rules.charter && told_.contains(id)) {
    gateway::Request request{
        .verb = attaches ? Verb::attach : Verb::amend, .sandbox = id, .charter = rules.charter};
    is_attached =
        (co_await gateway_.ask(std::move(request), std::move(way))).is_attached || attaches;
  }
  if (told_.contains(id))
    told_[id] = {is_attached ? rules.digest : "", told_[id].is_steered || steers,
                 rules.follows_files};
  if (rules.problem) throw rules.problem->error();
}

Task<> NetworkService::disconnect(SandboxId id) {
  if (told_.erase(id) > 0) co_await let_go(Verb::detach, id);
}

Task<> NetworkService::forget(SandboxId id) {
  guests_.erase(id);
  co_await let_go(Verb::forget, std::move(id));
}

Task<> NetworkService::let_go(Verb verb, SandboxId id) {
  gateway::Request request{verb, id};
  try {
    co_await gateway_.ask(std::move(request));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the gateway has been killed, which does
                            // as well.
  }
}

Task<> NetworkService::refresh(SandboxId id) {
  if (!table_.is_running(id)) co_return;
  const Update update = told_[id].digest.empty() ? Update::attach : Update::amend;
  co_await tell(id, update);
}

Task<> NetworkService::refresh_all() {
  for (const auto& [id, told] : std::map{told_})
    co_await logging_failure(id, tell(id, Update::amend));
}

Task<> NetworkService::connect_all() {
  for (const auto& [id, machine] : std::map{table_.machines()}) {
    if (table_.is_running(id) && machine->readiness() != MachineRole::spare)
      co_await logging_failure(id, connect(id));
  }
}

Task<> NetworkService::disconnect_all() {
  for (const auto& [id, told] : std::exchange(told_, {})) co_await let_go(Verb::detach, id);
}

Task<> NetworkService::run() { return race(keep_gateway(), keep_fresh()); }

Task<> NetworkService::keep_gateway() {
  for (;;) {
    co_await gateway_.until_lost();
    co_await sleep_for(250ms);  // One that a guest can crash must not take the whole CPU.
    for (const auto& [id, told] : std::map{told_}) {
      if (told_.contains(id)) co_await logging_failure(id, connect(id));
    }
  }
}

Task<> NetworkService::keep_fresh() {
  constexpr uint64_t kRoundsInAMinute = 12;
  std::set<SandboxId> unattached;
  for (uint64_t rounds = 1;; ++rounds) {
    co_await sleep_for(5s);
    // One that has had no charter for two rounds running is not just on its way.
    const std::set<SandboxId> suspects = std::exchange(unattached, {});
    for (const auto& [id, told] : std::map{told_}) {
      if (!told_.contains(id)) continue;
      if (!told.digest.empty()) {
        // In case word of a change has not come.
        if (told.follows_files || (told.is_steered && rounds % kRoundsInAMinute == 0))
          co_await logging_failure(id, tell(id, Update::amend));
      } else if (suspects.contains(id)) {
        co_await logging_failure(id, connect(id));
      } else {
        unattached.insert(id);
      }
    }
  }
}

Task<gateway::Report> NetworkService::report(SandboxId id, bool with_log) {
  return gateway_.ask({.verb = Verb::report, .sandbox = std::move(id), .with_log = with_log});
}

}  // namespace space::node
