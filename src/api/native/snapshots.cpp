#include "api/native/routes.hpp"
#include "api/transfers.hpp"

namespace space::api::native {
namespace {

json::value snapshot_view(const Sandbox& sandbox, const Snapshot& snapshot) {
  const bool is_checkpoint = snapshot.purpose != SnapshotPurpose::suspend;
  return json::object{
      {"id", snapshot.id.str()},
      {"sandbox_id", snapshot.sandbox_id.str()},
      {"snapshot_type", "full"},
      {"state", "ready"},
      {"label", to_json(snapshot.name)},
      {"retention_tier", name_of(snapshot.purpose)},
      {"size_bytes", snapshot.size_bytes},
      {"resources", resources_view({snapshot.resources.vcpu, snapshot.resources.memory_mib})},
      {"template", sandbox.spec.template_ref},
      {"template_digest", to_json(sandbox.template_digest)},
      {"failure_reason", nullptr},
      {"created_at", time_view(snapshot.created_at)},
      {"expires_at", is_checkpoint ? time_view(snapshot.expires_at) : json::value()}};
}

Task<> list_snapshots(ApiCall& call) {
  const auto [org, id] = sandbox_ref_of(call);
  const Pager pager = call.pager(cat("snapshots of ", id));
  const Sandbox sandbox = co_await call.services.sandboxes.get(org, id);
  const auto found = co_await call.services.checkpoints.list(org, id, newest_first_position(pager),
                                                             pager.fetch_count());
  const auto view = [&sandbox](const Snapshot& snapshot) {
    return snapshot_view(sandbox, snapshot);
  };
  co_await call.http.respond(pager.respond(found, view, newest_first_key<Snapshot>));
}

Task<> get_snapshot(ApiCall& call) {
  const auto [org, id] = sandbox_ref_of(call);
  const Snapshot snapshot =
      co_await call.services.checkpoints.get(org, id, call.id<SnapshotId>("snapshot"));
  const Sandbox sandbox = co_await call.services.sandboxes.get(org, id);
  co_await call.reply(200, snapshot_view(sandbox, snapshot));
}

Task<> delete_snapshot(ApiCall& call) {
  const auto [org, id] = sandbox_ref_of(call);
  co_await call.services.checkpoints.remove(org, id, call.id<SnapshotId>("snapshot"));
  co_await reply_ok(call);
}

// Returns the snapshot to compare with, or nullopt for the routes that compare with the template.
std::optional<SnapshotId> baseline_of(const ApiCall& call) {
  if (!call.http.parameters.contains("snapshot")) return std::nullopt;
  return call.id<SnapshotId>("snapshot");
}

Task<> list_changes(ApiCall& call) {
  const auto [org, id] = sandbox_ref_of(call);
  const auto changes = co_await call.services.checkpoints.changes_since(
      org, id, baseline_of(call), std::string{call.http.query("path").value_or("/")});
  json::array files;
  for (const node::ChangedFile& entry : changes.files) {
    files.push_back(json::object{{"path", entry.path},
                                 {"kind", name_of(entry.difference)},
                                 {"file_type", file_type_name(entry.mode)},
                                 {"mode", entry.mode},
                                 {"size_bytes", entry.size}});
  }
  const json::object view{{"files", std::move(files)}, {"total", changes.total}};
  co_await call.reply(200, view);
}

Task<> get_patch(ApiCall& call) {
  const auto [org, id] = sandbox_ref_of(call);
  const auto folder = call.http.query("path");
  if (!folder) throw invalid_field("path", "is required: name the folder that the patch is for");
  http::Response response = download_head("text/x-diff");
  response.body = co_await call.services.checkpoints.patch_since(org, id, baseline_of(call),
                                                                 std::string{*folder});
  co_await call.http.respond(std::move(response));
}

}  // namespace

void add_snapshot_routes(Routes& routes) {
  // A node makes only two comparisons at once, so one that nobody waits for must end.
  const auto changes = [](ApiCall& call) { return call.http.while_connected(list_changes(call)); };
  const auto patch = [](ApiCall& call) { return call.http.while_connected(get_patch(call)); };
  routes.add("GET", "/sandboxes/{sandbox}/snapshots", list_snapshots,
             {"listSnapshots", "List a sandbox's snapshots, newest first", "", 200,
              "Page<Snapshot>", Tier::hidden});
  routes.add("GET", "/sandboxes/{sandbox}/snapshots/{snapshot}", get_snapshot,
             {"getSnapshot", "Get a snapshot", "", 200, "Snapshot", Tier::hidden});
  routes.add("DELETE", "/sandboxes/{sandbox}/snapshots/{snapshot}", delete_snapshot,
             {"deleteSnapshot", "Delete a checkpoint", "", 200, "Ok", Tier::hidden});
  routes.add("GET", "/sandboxes/{sandbox}/snapshots/{snapshot}/changes", changes,
             {"listSnapshotChanges", "List the files that have changed since a checkpoint", "under",
              200, "SnapshotChanges", Tier::hidden});
  routes.add("GET", "/sandboxes/{sandbox}/snapshots/{snapshot}/patch", patch,
             {"getSnapshotPatch", "Get a folder's changes since a checkpoint, for git apply",
              "patched", 200, "text/x-diff", Tier::hidden});
  routes.add("GET", "/sandboxes/{sandbox}/changes", changes,
             {"listSandboxChanges", "List the files that differ from the sandbox's template",
              "under", 200, "SnapshotChanges"});
  routes.add("GET", "/sandboxes/{sandbox}/patch", patch,
             {"getSandboxPatch", "Get how a folder differs from the template, for git apply",
              "patched", 200, "text/x-diff"});
}

}  // namespace space::api::native
