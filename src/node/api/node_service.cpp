#include "node/api/node_service.hpp"

#include <map>
#include <optional>

#include "base/free_space.hpp"
#include "base/log.hpp"
#include "node/api/gauges.hpp"

namespace space::node {

Agent::Agent(Ground ground) : on_(std::move(ground)) {
  warden_.post();
  machines_.add_calls(calls_);
  guests_.add_calls(calls_);
  storage_.add_calls(calls_);
  builds_.add_calls(calls_);
  calls_.add_all<RefreshNetwork>([this](const RefreshNetwork& request) {
    return request.id ? network_.refresh(*request.id) : network_.refresh_all();
  });
  calls_.add_all<ReportEgress>([this](const ReportEgress& request) {
    return network_.report(request.id, request.with_log);
  });
}

Host Agent::host() const { return worker::this_host(on_.runtime); }

Task<NodeReport> Agent::report() {
  constexpr size_t kMostImages = 200;
  NodeReport report;
  co_await offload([&] {
    report.bases = bases_.sizes();
    report.system_releases = worker::system_releases(files_.system_dir);
    for (const std::string& digest : library_.on_node()) {
      if (report.images.size() < kMostImages)
        report.images.push_back(digest.substr(0, NodeReport::kImageDigits));
    }
  });
  report.memory_mib = on_.worker.memory().total_mib();
  report.free_mib = on_.worker.memory().free_mib();
  report.committed_mib = on_.worker.admission().committed_mib();
  report.overcommit = files_.capacity.overcommit;
  report.waiting = static_cast<int64_t>(on_.worker.admission().waiting());
  report.disk_free_mib = free_bytes(files_.data_dir) / kMiB;
  report.is_disk_full = !has_free_space(files_.data_dir);
  report.is_leaving = is_leaving_;
  report.builds = builds_.ids();
  for (const auto& [id, machine] : on_.worker.machines()) {
    if (machine->has_ended()) report.ended.push_back(id);
    if (machine->health() != MachineHealth{}) report.unhealthy[id.str()] = machine->health();
    report.machines += machine->readiness() == worker::Readiness::in_use ? 1 : 0;
  }
  co_return report;
}

Task<std::vector<Resident>> Agent::residents() {
  std::vector<Resident> residents;
  for (const SandboxId& id : co_await offload([this] { return on_.worker.residents(); })) {
    const bool is_current_slot = co_await on_.worker.is_current_slot(on_.runtime, id);
    residents.push_back({id, on_.worker.is_running(id), is_current_slot});
  }
  co_return residents;
}

Task<> Agent::start(std::string trust_anchor) {
  on_.worker.memory().enforce();
  network_.use(std::move(trust_anchor));
  on_.worker.on_loss([this](const SandboxId& id) {
    tasks_.spawn("reporting the end of " + id.str(), note_end(id));
  });
  on_.worker.admission().on_shortage(
      [this](bool may_preempt) { return preemptor_.make_room(may_preempt); });
  tasks_.spawn("watching memory and disk space", pressure_.run());
  tasks_.spawn("freeing memory", preemptor_.run());
  tasks_.spawn("keeping the gateway", network_.run());
  tasks_.spawn("keeping gauges", keep_gauges(on_.worker, network_));
  co_await builds_.start();
}

Task<> Agent::destroy_superseded(const Grant& grant) {
  for (const SandboxId& id : grant.to_destroy) {
    try {
      co_await on_.worker.destroy(id);
    } catch (const Error& error) {
      // One whose processes are still there must not be thawed with the rest.
      if (error.code() == Code::cancelled || on_.worker.is_running(id)) throw;
      log::warn("cannot remove the stray ", id, ": ", error.what());
    }
  }
}

Task<> Agent::take_up(const Grant& grant) {
  for (const SandboxId& id : grant.to_stop) {
    if (!on_.worker.machine(id)->is_frozen()) co_await on_.worker.flush(id);
    co_await on_.worker.stop(id);
  }
  co_await network_.connect_all();
}

Task<> Agent::note_end(SandboxId id) { co_await on_.overseer.ask(NoteEnd{std::move(id)}); }

Task<SuspendReport> Agent::suspend_all() {
  begin_leaving();
  co_return co_await preemptor_.suspend_all();
}

Task<> Agent::stop() {
  on_.worker.admission().on_shortage({});
  on_.worker.on_loss({});
  co_await builds_.stop();
  co_await tasks_.stop();
  // No server could adopt a spare.
  for (const auto& [id, machine] : std::map{on_.worker.machines()}) {
    if (machine->readiness() == worker::Readiness::spare) co_await on_.worker.destroy(id);
  }
  co_await network_.stop();
}

}  // namespace space::node
