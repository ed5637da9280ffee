#include "node/api/node_service.hpp"

#include <map>
#include <optional>

#include "base/defer.hpp"
#include "base/free_space.hpp"
#include "base/log.hpp"
#include "node/api/gauges.hpp"

namespace space::node {

NodeService::NodeService(Dependencies deps) : deps_(std::move(deps)) {
  watchdog_.start();
  machines_.add_calls(calls_);
  guests_.add_calls(calls_);
  changes_.add_calls(calls_);
  storage_.add_calls(calls_);
  builds_.add_calls(calls_);
  calls_.add_all<RefreshNetwork>([this](const RefreshNetwork& request) {
    return request.id ? network_.refresh(*request.id) : network_.refresh_all();
  });
  calls_.add_all<SealRecordingPart>(
      [this](const SealRecordingPart& request) { return network_.seal(request.id); });
  calls_.add_all<ReportEgress>([this](const ReportEgress& request) {
    return network_.report(request.id, request.with_log);
  });
}

HostProfile NodeService::host() const { return this_host(deps_.runtime); }

Task<NodeReport> NodeService::report() {
  constexpr size_t kMaxImages = 200;
  NodeReport report;
  co_await offload([&] {
    report.bases = bases_.sizes();
    report.system_releases = system_releases(settings_.system_dir);
    for (const auto& [id, files] : deps_.core.objects.list(ObjectKind::images)) {
      if (report.images.size() < kMaxImages)
        report.images.push_back(id.name.substr(0, NodeReport::kImageDigits));
    }
  });
  report.memory_mib = deps_.core.memory.total_mib();
  report.largest = largest_;
  report.free_mib = deps_.core.memory.free_mib();
  report.committed_mib = deps_.core.admission.committed_mib();
  report.overcommit = settings_.capacity.overcommit;
  report.waiting = static_cast<int64_t>(deps_.core.admission.waiting());
  report.disk_free_mib = free_bytes(settings_.data_dir) / kMiB;
  report.is_disk_full = !has_free_space(settings_.data_dir);
  report.is_leaving = is_leaving_;
  report.builds = builds_.ids();
  for (const auto& [id, machine] : deps_.core.table.machines()) {
    if (machine->has_ended()) report.ended.push_back(id);
    if (machine->health() != MachineHealth{}) report.unhealthy[id.str()] = machine->health();
    report.machines += machine->role() == MachineRole::in_use ? 1 : 0;
  }
  co_return report;
}

Task<std::vector<Resident>> NodeService::residents() {
  std::vector<Resident> residents;
  for (const SandboxId& id : co_await offload([this] { return deps_.core.table.residents(); })) {
    const bool is_current_slot = co_await deps_.core.parker.is_current_slot(deps_.runtime, id);
    residents.push_back({id, deps_.core.table.is_running(id), is_current_slot});
  }
  co_return residents;
}

Task<> NodeService::start(std::string trust_anchor) {
  deps_.core.memory.enforce();
  network_.use(std::move(trust_anchor));
  deps_.core.table.on_loss([this](const SandboxId& id) {
    tasks_.spawn("reporting the end of " + id.str(), report_exit(id));
  });
  deps_.core.admission.on_shortage(
      [this](bool may_preempt) { return preemptor_.make_room(may_preempt); });
  tasks_.spawn("watching memory and disk space", pressure_.run());
  tasks_.spawn("freeing memory", preemptor_.run());
  tasks_.spawn("keeping the gateway", network_.run());
  tasks_.spawn("keeping gauges", export_gauges(deps_.core, network_));
  tasks_.spawn("collecting garbage", collector_.run());
  co_return;
}

Task<> NodeService::destroy_superseded(const HeartbeatReply& reply) {
  for (const SandboxId& id : reply.to_destroy) {
    try {
      co_await deps_.core.table.destroy(id);
    } catch (const Error& error) {
      // If the machine is still running, fail, or it would be thawed together with the others.
      if (deps_.core.table.is_running(id)) throw;
      log::warn("cannot remove the stray ", id, ": ", error.what());
    }
  }
}

Task<> NodeService::apply_heartbeat_reply(const HeartbeatReply& reply) {
  for (const SandboxId& id : reply.to_stop) {
    if (!deps_.core.table.machine(id)->is_frozen()) co_await deps_.core.pauser.flush(id);
    co_await deps_.core.table.stop(id);
  }
  co_await network_.connect_all();
}

Task<> NodeService::report_exit(SandboxId id) {
  co_await deps_.control_plane.ask(NoteEnd{std::move(id)});
}

Task<SuspendReport> NodeService::suspend_all() {
  begin_leaving();
  co_return co_await preemptor_.suspend_all();
}

Task<> NodeService::stop() {
  // Even if this fails, since `space down` takes the guard next.
  const Defer release{[this] { pressure_.release_guard(); }};
  deps_.core.admission.on_shortage({});
  deps_.core.table.on_loss({});
  co_await builds_.stop();
  co_await system_.stop();
  co_await tasks_.stop();
  co_await network_.stop();
}

}  // namespace space::node
