#include "control/templates/builds.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "control/events/announce.hpp"

namespace space::control {

using store::Records;

namespace {

void check_request(const BuildRequest& request) {
  if (!request.stages.empty()) Templates::check_own_name(request.template_name);
  check_count("publish_tags", request.tags.size(), BuildRequest::kMaxTags, "entries");
  std::ranges::for_each(request.tags, check_tag);
  check_text("description", request.description.value_or(""), 4096);
  validate(request.builder);
  validate(request.resources);
  check_count("stages", request.stages.size(), 64, "entries");
  check_count("logins", request.logins.size(), 64, "entries");
  for (const Stage& stage : request.stages) {
    check_count("steps", stage.instructions.size(), 500, "entries");
    for (const Instruction& instruction : stage.instructions) {
      validate(instruction.apps);
      check_count("--mount", instruction.mounts.size(), 64, "entries");
    }
  }
}

Build require_build(Records& records, const OrgId& org, const BuildId& id) {
  const std::optional<Build> build = records.builds.find(org, id);
  if (!build) throw Error(Code::not_found, "there is no build ", id);
  return *build;
}

// The request travels to the node as JSON, which cannot carry binary file contents.
BuildRequest with_content_in_base64(BuildRequest request) {
  for (Stage& stage : request.stages) {
    for (Instruction& instruction : stage.instructions) {
      if (auto& content = instruction.content) append_base64(*content, std::exchange(*content, {}));
    }
  }
  return request;
}

}  // namespace

void Builds::fail_abandoned(Records& records, const BuildId& id) {
  std::optional<Build> build = records.builds.find(id);
  if (!build || build->has_ended()) return;
  build->state = BuildState::failed;
  build->error =
      "the server stopped during the build: start it again, and it goes on from its last cached "
      "step";
  build->updated_at = now();
  records.builds.save(*build);
  announce::build(records, *build);
}

Task<> Builds::fail_abandoned(BuildId id) {
  co_await store_.write([&](Records& records) { fail_abandoned(records, id); });
}

Task<Build> Builds::submit(OrgId org, BuildRequest request, std::optional<RequestKey> key,
                           json::value fingerprint) {
  constexpr ptrdiff_t kMaxWaiting = 1000;
  check_request(request);
  // Prefer the node that last built this template, because it has the steps cached.
  const std::vector<Build> last = co_await store_.read(
      [&](Records& records) { return records.builds.list(org, request.template_name, {}, 1); });
  const PlacementRequest placement{.preferred = last.empty() ? Location{} : last[0].node_id};
  co_await fleet_.refresh();
  require_fit(request.builder, fleet_.ceilings(), "builder");
  const Location builder = (co_await fleet_.place(placement)).location();
  const Build build = co_await store_.write([&](Records& records) {
    const auto make = [&] {
      if (std::ranges::count(records.builds.list_unfinished(), org, &Build::org_id) >= kMaxWaiting)
        throw Error(Code::no_capacity, kMaxWaiting,
                    " of the organisation's builds are already waiting their turn");
      // A request with no stages builds a system template, which counts against no one's quota.
      if (!request.stages.empty()) quotas_.require_storage_left(records, org);
      egress_.admit(records, org, request.network_policy);
      const Build accepted{.id = request.id,
                           .org_id = org,
                           .template_name = request.template_name,
                           .created_at = now(),
                           .updated_at = now(),
                           .node_id = builder};
      records.builds.save(accepted);
      announce::build(records, accepted);
      return request.id.str();
    };
    return require_build(
        records, org,
        BuildId::parse(key ? run_once(records, org, *key, fingerprint, make) : make()));
  });
  if (build.id != request.id) co_return build;
  node::StartBuild start_build{build, with_content_in_base64(std::move(request))};
  if (org != managing_org_) start_build.registries = registries_;
  std::optional<rpc::Done> started;
  co_await on_failure(store_result(fleet_.ask(builder, start_build), started),
                      fail_abandoned(build.id));
  co_return build;
}

Task<Builds::Progress> Builds::query_progress(OrgId org, node::FollowBuild request) {
  const auto stored = [&](Records& records) {
    const Build build = require_build(records, org, request.id);
    const bool has_log = request.limit > 0 && build.has_ended();
    return Progress{
        build, has_log ? log_page(records.builds.log(request.id), request.offset, request.limit)
                       : std::vector<LogLine>{}};
  };
  const Progress known = co_await store_.read(stored);
  if (known.build.has_ended() || !fleet_.is_node(known.build.node_id)) co_return known;
  if (auto live = co_await fleet_.ask(known.build.node_id, request)) co_return std::move(*live);
  // The node does not know the build, so it has either just ended or not yet arrived there.
  co_return co_await store_.read(stored);
}

Task<Builds::Progress> Builds::follow(OrgId org, BuildId id, size_t offset, size_t limit,
                                      Duration timeout) {
  return query_progress(std::move(org), {std::move(id), offset, limit, timeout});
}

Task<std::vector<Build>> Builds::list(OrgId org, std::optional<std::string> template_name,
                                      store::Position after, size_t limit) {
  std::vector<Build> builds = co_await store_.read([&](Records& records) {
    return template_name ? records.builds.list(org, *template_name, after, limit)
                         : records.builds.list(org, after, limit);
  });
  for (Build& build : builds) {
    try {
      if (!build.has_ended()) build = (co_await follow(org, build.id, 0, 0)).build;
    } catch (const Error& error) {
      // It may have ended, and been deleted with its template, since it was listed.
      if (error.code() != Code::not_found) throw;
    }
  }
  co_return builds;
}

Task<Build> Builds::cancel(OrgId org, BuildId id) {
  const node::FollowBuild request{.id = id, .offset = SIZE_MAX, .patience = 5min, .cancels = true};
  co_return (co_await query_progress(org, request)).build;
}

}  // namespace space::control
