#include "control/checkpoints.hpp"

#include "control/ledger.hpp"

namespace space::control {

using store::Records;

Task<std::vector<Snapshot>> Checkpoints::list(OrgId org, SandboxId sandbox, store::Position after,
                                              size_t limit) {
  std::vector<Snapshot> found = co_await store_.read([&](Records& records) {
    return ledger::listed_snapshots(records, ledger::visible_sandbox(records, org, sandbox));
  });
  std::erase_if(found, [&](const Snapshot& snapshot) { return after.has_passed(snapshot); });
  found.resize(std::min(found.size(), limit));
  co_return found;
}

Task<Snapshot> Checkpoints::get(OrgId org, SandboxId sandbox, SnapshotId id) {
  co_return co_await store_.read([&](Records& records) {
    return ledger::find_snapshot(records, ledger::visible_sandbox(records, org, sandbox), id.str());
  });
}

Task<> Checkpoints::remove(OrgId org, SandboxId sandbox, SnapshotId id) {
  co_await store_.write([&](Records& records) {
    const Snapshot snapshot =
        ledger::find_snapshot(records, ledger::visible_sandbox(records, org, sandbox), id.str());
    if (snapshot.purpose == SnapshotPurpose::suspend)
      throw Error(Code::conflict, id,
                  " is no checkpoint: it goes with the sandbox's next suspend, stop or delete");
    ledger::expire(records, snapshot);
  });
  reconciler_.collect();
}

Task<std::vector<Snapshot>> Checkpoints::keepsakes(OrgId org) {
  co_return co_await store_.read([&](Records& records) { return records.keepsakes(org); });
}

Task<> Checkpoints::remove_keepsake(Snapshot keepsake) {
  co_await store_.write([&](Records& records) {
    if (const auto stored = records.snapshot(keepsake.id)) ledger::expire(records, *stored);
  });
  reconciler_.collect();
}

Task<std::vector<worker::FileChange>> Checkpoints::changes_since(OrgId org, SandboxId sandbox,
                                                                 SnapshotId id, std::string path) {
  check_guest_path("path", path);
  if (!path.starts_with('/')) throw invalid_field("path", "must begin with /");
  path = fs::path{path}.lexically_normal();
  if (path != "/" && path.ends_with('/')) path.pop_back();
  for (const std::string_view folder : protocol::kNotSurveyed) {
    if ((path + '/').starts_with(cat(folder, '/')))
      throw invalid_field("path", "is in ", folder, ", which is not compared");
  }
  const Snapshot snapshot = co_await get(org, sandbox, id);
  const Semaphore::Permit turn =
      co_await with_deadline(5min, "waiting for other comparisons", comparisons_.acquire());

  const Sandbox present = co_await sandboxes_.get(org, sandbox);
  worker::Survey after;
  if (present.state == SandboxState::suspended) {
    after = co_await node_.snapshots.survey(node_.runtime, present.snapshot_id.value(), path);
  } else {
    co_await sandboxes_.until_running(org, sandbox, Use::access);
    const auto guest = co_await node_.worker.call(sandbox);
    after = co_await worker::survey_files(*guest, path);
  }
  const worker::Survey before = co_await node_.snapshots.survey(node_.runtime, id, path);
  if (before.empty() && after.empty())
    throw Error(Code::not_found, quote(path), " is neither in the sandbox nor in the snapshot")
        .with("resource", "path");
  co_return co_await offload([&] { return worker::compare(before, snapshot.created_at, after); });
}

}  // namespace space::control
