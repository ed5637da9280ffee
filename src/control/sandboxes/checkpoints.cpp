#include "control/sandboxes/checkpoints.hpp"

#include "base/crypto.hpp"
#include "control/sandboxes/transitions.hpp"
#include "model/network_policy.hpp"

namespace space::control {

using store::Records;

Task<std::vector<Snapshot>> Checkpoints::list(OrgId org, SandboxId sandbox, store::Position after,
                                              size_t limit) {
  std::vector<Snapshot> found = co_await store_.read([&](Records& records) {
    return transitions::listed_snapshots(records, real_clock(),
                                         transitions::visible_sandbox(records, org, sandbox));
  });
  std::erase_if(found, [&](const Snapshot& snapshot) { return after.has_passed(snapshot); });
  found.resize(std::min(found.size(), limit));
  co_return found;
}

Task<Snapshot> Checkpoints::get(OrgId org, SandboxId sandbox, SnapshotId id) {
  co_return co_await store_.read([&](Records& records) {
    return transitions::find_snapshot(
        records, real_clock(), transitions::visible_sandbox(records, org, sandbox), id.str());
  });
}

Task<> Checkpoints::remove(OrgId org, SandboxId sandbox, SnapshotId id) {
  co_await store_.write([&](Records& records) {
    const Snapshot snapshot = transitions::find_snapshot(
        records, real_clock(), transitions::visible_sandbox(records, org, sandbox), id.str());
    if (snapshot.purpose == SnapshotPurpose::suspend)
      throw Error(Code::conflict, id,
                  " is no checkpoint: it goes with the sandbox's next suspend, stop or delete");
    transitions::expire(records, snapshot);
  });
  bus_.send(Topic::snapshots);
}

Task<std::vector<Snapshot>> Checkpoints::standalone_snapshots(OrgId org) {
  co_return co_await store_.read(
      [&](Records& records) { return records.snapshots.list_standalone(org); });
}

Task<> Checkpoints::remove_standalone_snapshot(Snapshot snapshot) {
  co_await store_.write([&](Records& records) {
    if (const auto stored = records.snapshots.find(snapshot.id))
      transitions::expire(records, *stored);
  });
  bus_.send(Topic::snapshots);
}

template <class Request>
Task<typename Request::Reply> Checkpoints::compare(OrgId org, SandboxId sandbox,
                                                   std::optional<SnapshotId> id, std::string path) {
  check_guest_path("path", path);
  if (!path.starts_with('/')) throw invalid_field("path", "must begin with /");
  path = fs::path{path}.lexically_normal();
  if (path != "/" && path.ends_with('/')) path.pop_back();
  for (const std::string_view folder : protocol::kSkippedBySurvey) {
    if ((path + '/').starts_with(cat(folder, '/')))
      throw invalid_field("path", "is in ", folder, ", which is not compared");
  }
  const Sandbox present = co_await sandboxes_.get(org, sandbox);
  node::CompareFiles request{sandbox, path, id, present.created_at};
  if (const auto& policy = present.spec.network_policy)
    request.is_intercepted = NetworkPolicy::of(*policy).intercepts();
  if (id) request.then = (co_await get(org, sandbox, *id)).created_at;
  if (present.state == SandboxState::suspended) {
    request.after = present.snapshot_id;
    const Snapshot saved = co_await store_.read([&](Records& records) {
      return records.snapshots.find(present.snapshot_id.value()).value_or(Snapshot{});
    });
    const PlacementRequest placement{.preferred = saved.node_id};
    const Node near = co_await fleet_.place(placement);
    co_return co_await fleet_.ask(near.location(), Request{request});
  }
  const Sandbox running = co_await sandboxes_.until_running(org, sandbox, Use::access);
  co_return co_await fleet_.ask(running.node_id, Request{request});
}

Task<node::Comparison> Checkpoints::changes_since(OrgId org, SandboxId sandbox,
                                                  std::optional<SnapshotId> id, std::string path) {
  return compare<node::CompareFiles>(std::move(org), std::move(sandbox), std::move(id),
                                     std::move(path));
}

Task<std::string> Checkpoints::patch_since(OrgId org, SandboxId sandbox,
                                           std::optional<SnapshotId> id, std::string folder) {
  const node::Patch patch = co_await compare<node::MakePatch>(org, sandbox, id, std::move(folder));
  co_return co_await offload([&] { return from_base64(patch.base64).value(); });
}

}  // namespace space::control
