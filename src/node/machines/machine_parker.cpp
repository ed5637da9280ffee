#include "node/machines/machine_parker.hpp"

#include "base/log.hpp"
#include "node/machines/boot_phases.hpp"

namespace space::node {

Task<> MachineParker::park(runtime::Runtime& runtime, BootRequest request) {
  const std::string mark = co_await launcher_.fingerprint(runtime, request);
  const std::shared_ptr<Machine> parked = table_.machine(request.id);
  const SandboxDir dir = table_.dir_of(request.id);
  const runtime::Cgroup& cgroup = dir.cgroup;
  parked->set_role(MachineRole::pooled);
  // A VM is paused by its engine, which stops the guest's clock too. For gVisor, the cgroup freezer
  // is much faster than `runsc pause`.
  if (runtime.traits().is_vm()) {
    co_await runtime.pause(parked->pid());
  } else {
    cgroup.set_frozen(true);
  }
  cgroup.set_background(false);
  co_await offload([&] { write_file(dir.pooled_mark(), mark); });
}

Task<bool> MachineParker::is_current_slot(runtime::Runtime& runtime, SandboxId id) {
  if (!table_.is_running(id) || table_.machine(id)->role() != MachineRole::pooled) co_return false;
  MachineConfig origin;
  try {
    origin = co_await table_.config_of(id);
  } catch (const Error&) {
    // The slot is damaged or being deleted, which must not fail the node's heartbeat.
    co_return false;
  }
  const BootRequest again{.size = origin.size, .image = origin.image};
  const std::string current = co_await launcher_.fingerprint(runtime, again);
  co_return current == read_file_or_empty(table_.dir_of(id).pooled_mark());
}

Task<bool> MachineParker::unpark(runtime::Runtime& runtime, BootRequest request) {
  if (!table_.is_running(request.id) || table_.machine(request.id)->role() != MachineRole::pooled)
    co_return false;
  telemetry::Phases phases{kBootPhases};
  const std::shared_ptr<Machine> pooled = table_.machine(request.id);
  const SandboxDir dir = table_.dir_of(request.id);
  launcher_.apply_node_settings(request);
  try {
    dir.cgroup.set_frozen(false);
    if (runtime.traits().is_vm()) co_await runtime.resume(pooled->pid());
    // Both files are tiny, so this is quicker than a change of thread.
    fs::remove(dir.pooled_mark());
    const MachineConfig origin = dir.load_config();
    // The template's tag may have moved to another release since the slot was chosen.
    if (origin.image.digest != request.image.digest || origin.size != request.size ||
        origin.image.containers != request.image.containers)
      co_return false;
    co_await pooled->reassign(request, table_.settings().agent_timeout);
    phases.end("from_pool");
    co_return true;
  } catch (const Error& error) {
    log::warn(request.id, " cannot use its pooled machine: ", error.what());
  }
  co_return false;
}

}  // namespace space::node
