#include <vector>

#include "api/e2b/common.hpp"

namespace space::api::e2b {

namespace {

TemplateRef reference_of(const Snapshot& snapshot) {
  return TemplateRef::parse(snapshot.name.value_or(compact_id('s', snapshot.id.uuid())));
}

json::value snapshot_info_view(const Snapshot& snapshot) {
  const TemplateRef ref = reference_of(snapshot);
  return json::object{{"snapshotID", cat(ref.name, ':', swap_default_tag(ref.tag))},
                      {"names", snapshot.name ? json::array(1, to_json(ref.name)) : json::array{}}};
}

// Throws if a template has this name. A create looks a name up among snapshots first, so a snapshot
// with the same name would hide the template.
Task<> refuse_if_template(const ApiCall& call, TemplateRef ref) {
  try {
    co_await call.services.templates.resolve(call.caller.org(), ref);
  } catch (const Error& error) {
    if (error.code() != Code::not_found) throw;
    co_return;
  }
  throw Error(Code::conflict, quote(ref.name), " is a template's name: delete that first");
}

Task<> create_snapshot(ApiCall& call) {
  const json::value body = co_await read_optional_json(call.http);
  const Field request{body};
  if (!request["memory"].value_or(true))
    throw invalid_field("memory", "cannot be false: this server's snapshots always hold it");
  Arguments wanted{.is_keepsake = true};
  if (request["name"]) {
    const TemplateRef ref = parse_reference(request["name"].as<std::string>());
    control::Templates::check_own_name(ref.name);
    co_await refuse_if_template(call, ref);
    wanted.checkpoint = ref.str();
  }
  const Sandbox sandbox = co_await running_sandbox_of(call);
  const Operation operation =
      co_await run_operation(call.services, sandbox, OperationKind::checkpoint_sandbox, wanted);
  const json::value view =
      snapshot_info_view({.id = snapshot_of(operation.id), .name = wanted.checkpoint});
  // A name resolves to its newest snapshot, so delete the older ones, which are now unreachable.
  const std::vector<Snapshot> named =
      co_await snapshots_named(call, cat(view.at("snapshotID").as_string()));
  for (size_t older = 1; older < named.size(); ++older)
    co_await call.services.checkpoints.remove_standalone_snapshot(named[older]);
  co_await call.reply(201, view);
}

Task<> list_standalone_snapshots(ApiCall& call) {
  const auto [limit, after] = page_of(call.http);
  const auto source = call.http.query("sandboxID");
  const auto name = call.http.query("name");
  std::vector<Snapshot> found =
      co_await call.services.checkpoints.standalone_snapshots(call.caller.org());
  std::erase_if(found, [&](const Snapshot& snapshot) {
    if (after.has_passed(snapshot) || (source && source != id_view(snapshot.sandbox_id)))
      return true;
    const TemplateRef ref = reference_of(snapshot);
    return name &&
           (name->find(':') == std::string::npos ? parse_reference(*name).name != ref.name
                                                 : parse_reference(*name).str() != ref.str());
  });
  co_await reply_page(call, found, limit, snapshot_info_view);
}

}  // namespace

Task<std::vector<Snapshot>> snapshots_named(const ApiCall& call, std::string reference) {
  const std::string wanted = parse_reference(reference).str();
  std::vector<Snapshot> found =
      co_await call.services.checkpoints.standalone_snapshots(call.caller.org());
  std::erase_if(found,
                [&](const Snapshot& snapshot) { return reference_of(snapshot).str() != wanted; });
  co_return found;
}

void add_snapshot_routes(Routes& routes) {
  routes.add("POST", "/sandboxes/{sandbox}/snapshots", create_snapshot);
  routes.add("GET", "/snapshots", list_standalone_snapshots);
}

}  // namespace space::api::e2b
