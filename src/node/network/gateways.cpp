#include "node/network/gateways.hpp"

#include <thread>

#include "node/capacity/node_memory.hpp"

namespace space::node {

Gateways::Gateways(gateway::Settings settings) {
  // The cache stops growing before the node would begin to shrink it.
  settings.keep_free_bytes = 3 * safety_margin_bytes();
  const int64_t count = settings.processes > 0
                            ? settings.processes
                            : std::clamp<int64_t>(std::thread::hardware_concurrency(), 4, 32);
  while (std::ssize(processes_) < count) processes_.emplace_back(settings, std::ssize(processes_));
}

GatewayProcess& Gateways::of(const SandboxId& id) {
  const auto home = homes_.find(id);
  return processes_[home == homes_.end() ? 0 : home->second.process];
}

bool Gateways::place(const SandboxId& id) {
  if (const auto home = homes_.find(id); home != homes_.end()) {
    home->second.is_running = true;
    return false;
  }
  std::vector<size_t> loads(processes_.size());
  for (const auto& [other, home] : homes_) loads[home.process] += home.is_running ? 1 : 0;
  homes_[id] = {static_cast<size_t>(std::ranges::min_element(loads) - loads.begin())};
  return true;
}

void Gateways::note_stopped(const SandboxId& id) {
  if (const auto home = homes_.find(id); home != homes_.end()) home->second.is_running = false;
}

Task<gateway::Report> Gateways::tally() {
  gateway::VerdictCounts sum;
  for (GatewayProcess& process : processes_) {
    gateway::Request request{.verb = gateway::Verb::tally};
    const auto counts =
        (co_await process.ask(std::move(request))).tally.value_or(gateway::VerdictCounts{});
    for (const auto& [protocol, count] : counts.allowed) sum.allowed[protocol] += count;
    for (const auto& [protocol, count] : counts.denied) sum.denied[protocol] += count;
  }
  co_return gateway::Report{.tally = std::move(sum)};
}

}  // namespace space::node
