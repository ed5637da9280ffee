#include "control/nodes/node_callbacks.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "control/events/announce.hpp"
#include "control/reconcile/preemption.hpp"
#include "control/templates/builds.hpp"

namespace space::control {

using store::Records;

namespace {

Build require_build_on(Records& records, const BuildId& id, const Location& node) {
  const std::optional<Build> build = records.builds.find(id);
  if (!build || build->node_id != node || build->has_ended())
    throw Error(Code::not_found, "this node has no build ", id);
  return *build;
}

// Whether the sandbox should be on `node`. A sandbox from before its single server became a cluster
// has no node recorded, and is assigned here to the node that reports it.
bool belongs_on(Records& records, Sandbox& sandbox, const Location& node) {
  if (sandbox.state == SandboxState::deleted) return false;
  if (node && !sandbox.node_id && sandbox.generation == 0 &&
      sandbox.state != SandboxState::suspended) {
    sandbox.node_id = node;
    ++sandbox.generation;
    records.sandboxes.save(sandbox);
  }
  return sandbox.node_id == node;
}

}  // namespace

template <class... Requests>
void NodeCallbacks::add(rpc::Table& table) {
  (table.add<Requests>([this](Requests request, const std::string& caller) {
    return serve(std::move(request), caller.empty() ? Location{} : NodeId::parse(caller));
  }),
   ...);
}

void NodeCallbacks::add_calls(rpc::Table& table) {
  using namespace node;
  add<NoteEnd, GiveUpSlot, Preempt, AskRules, AskWanted, IsAtRest, FindRelease, RememberRelease,
      EndBuild, BeginRecordingPart, FindRecordingPart, EndRecordingPart>(table);
}

node::HeartbeatReply NodeCallbacks::reconcile_node(Records& records, const Location& node,
                                                   const std::vector<node::Resident>& residents,
                                                   const NodeReport& report) {
  node::HeartbeatReply reply;
  std::set<SandboxId> slots;
  for (const node::Resident& resident : residents) {
    const std::optional<Slot> slot = records.slots.find(resident.id);
    std::optional<Sandbox> sandbox = records.sandboxes.find(resident.id);
    if (slot && slot->is_ready && slot->node_id == node && resident.is_current_slot) {
      slots.insert(resident.id);
    } else if (!sandbox || !belongs_on(records, *sandbox, node)) {
      reply.to_destroy.push_back(resident.id);
    } else if (resident.is_running && sandbox->state == SandboxState::failed) {
      // The machine is stopped and not destroyed, because its disk may hold the only copy of
      // someone's work.
      reply.to_stop.push_back(resident.id);
    }
  }
  for (const Slot& slot : records.slots.list()) {
    if (slot.node_id == node && !slots.contains(slot.id)) records.slots.remove(slot);
  }
  for (const Build& build : records.builds.list_unfinished()) {
    if (build.node_id == node && std::ranges::count(report.builds, build.id) == 0)
      Builds::fail_abandoned(records, build.id);
  }
  return reply;
}

Task<> NodeCallbacks::serve(node::NoteEnd request, Location /*caller*/) {
  core_.changes.publish_work(request.id);
  co_return;
}

// Chooses a slot that the node may destroy to free memory: spare engines before pool slots, and the
// newest first.
Task<std::optional<SandboxId>> NodeCallbacks::serve(node::GiveUpSlot /*request*/, Location caller) {
  const auto choose = [&](Records& records) -> std::optional<Slot> {
    std::vector<Slot> slots = records.slots.list();
    std::erase_if(slots,
                  [&](const Slot& slot) { return !slot.is_ready || slot.node_id != caller; });
    if (slots.empty()) return std::nullopt;
    return std::ranges::max(
        slots, {}, [](const Slot& slot) { return std::pair{!slot.pool_id, slot.created_at}; });
  };
  if (!co_await core_.store.read(choose)) co_return std::nullopt;
  co_return co_await core_.store.write([&](Records& records) -> std::optional<SandboxId> {
    std::optional<Slot> slot = choose(records);
    if (!slot) return std::nullopt;
    slot->is_ready = false;
    records.slots.save(*slot);
    return slot->id;
  });
}

Task<node::Preempted> NodeCallbacks::serve(node::Preempt request, Location caller) {
  return preempt(core_, std::move(request), std::move(caller));
}

Task<std::optional<node::Rules>> NodeCallbacks::serve(node::AskRules request, Location caller) {
  const auto sandbox =
      co_await core_.store.look_up([&](Records& records) -> std::optional<Sandbox> {
        if (const auto& network = request.of_build)
          return Sandbox{.id = request.id,
                         .org_id = require_build_on(records, network->build, caller).org_id,
                         .spec = {.network_policy = network->policy}};
        if (auto stored = records.sandboxes.find(request.id))
          return stored->node_id == caller ? stored : std::nullopt;
        // A slot's network is set up before a sandbox claims it, with rules that allow nothing.
        return records.slots.find(request.id) ? std::optional{Sandbox{.id = request.id}}
                                              : std::nullopt;
      });
  if (!sandbox) co_return std::nullopt;
  co_return co_await core_.egress.rules_for(*sandbox, request.known_digest);
}

Task<node::WantedObjects> NodeCallbacks::serve(node::AskWanted /*request*/, Location caller) {
  co_return co_await core_.store.read([&](Records& records) {
    // What is unfinished is read first, so that something which finishes meanwhile is in one list
    // or the other.
    node::WantedObjects wanted{.node = caller};
    for (const Build& build : records.builds.list_unfinished()) wanted.builds.push_back(build.id);
    wanted.images = records.releases.all_files();
    const std::set<SnapshotId> snapshots = records.snapshots.ids_to_keep();
    wanted.snapshots = {snapshots.begin(), snapshots.end()};
    wanted.volumes = records.volumes.list_all();
    wanted.recordings = records.recordings.list_all_parts();
    return wanted;
  });
}

Task<bool> NodeCallbacks::serve(node::IsAtRest request, Location /*caller*/) {
  co_return co_await core_.store.read(
      [&](Records& records) { return Volumes::is_quiescent(records, request.volume); });
}

Task<std::optional<Release>> NodeCallbacks::serve(node::FindRelease request, Location caller) {
  OrgId org;
  const auto found = co_await core_.store.read([&](Records& records) -> std::optional<Release> {
    org = require_build_on(records, request.build, caller).org_id;
    if (request.by == node::ReleaseBy::reference) return std::nullopt;
    return request.by == node::ReleaseBy::source
               ? records.releases.find_by_source(org, request.text)
               : records.releases.find_by_cache_key(org, request.text);
  });
  if (request.by != node::ReleaseBy::reference) co_return found;
  co_return (co_await core_.templates.resolve(org, TemplateRef::parse(request.text))).release;
}

Task<> NodeCallbacks::serve(node::RememberRelease request, Location caller) {
  co_await core_.store.write([&](Records& records) {
    request.release.org_id = require_build_on(records, request.build, caller).org_id;
    request.release.template_name.clear();
    // This release is only a cache for later builds, so it is skipped unless the quota would still
    // have room for the build's own result.
    const ResourceUsage needed{.storage_mib = request.release.size_bytes / kMiB + 2};
    if (core_.quotas.check_room(records, request.release.org_id, needed)) return;
    Templates::publish(records, request.release, {}, {});
  });
}

Task<> NodeCallbacks::serve(node::EndBuild request, Location caller) {
  co_await core_.store.write([&](Records& records) {
    Build build = require_build_on(records, request.build.id, caller);
    if (request.release && build.error) throw Error(Code::conflict, *build.error);
    build.state = request.build.state;
    build.digest = request.build.digest;
    build.error = request.build.error;
    build.step = request.build.step;
    build.updated_at = now();
    if (auto& release = request.release; release && !release->is_system()) {
      release->org_id = build.org_id;
      release->template_name = build.template_name;
      // Other builds may have filled the quota since this one was accepted.
      core_.quotas.require_storage_left(records, build.org_id);
      Templates::publish(records, *release, request.tags, request.description);
    }
    records.builds.save(build);
    if (build.has_ended()) announce::build(records, build);
    records.builds.save_log(build.id, request.log);
  });
  core_.templates.request_collection();
}

Task<std::optional<int64_t>> NodeCallbacks::serve(node::BeginRecordingPart request,
                                                  Location caller) {
  request.part.node_id = std::move(caller);
  return core_.recordings.begin_part(std::move(request.part), request.is_import);
}

Task<std::optional<RecordingPart>> NodeCallbacks::serve(node::FindRecordingPart request,
                                                        Location /*caller*/) {
  co_return co_await core_.store.read(
      [&](Records& records) { return records.recordings.find_part(request.id); });
}

Task<> NodeCallbacks::serve(node::EndRecordingPart request, Location /*caller*/) {
  return core_.recordings.end_part(std::move(request.part));
}

}  // namespace space::control
