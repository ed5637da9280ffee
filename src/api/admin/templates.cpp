#include <optional>
#include <vector>

#include "api/admin/routes.hpp"
#include "api/native/idle_policy.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"

namespace space::api::admin {

namespace {

using control::Templates;

json::array tag_names(const std::vector<Tag>& tags) {
  json::array names;
  for (const Tag& tag : tags) names.emplace_back(tag.name);
  return names;
}

// "runtime" is always "any", because the same image runs on every engine.
json::value release_view(const Templates::Tagged& tagged) {
  const auto& [release, tags, pools, base_snapshot_bytes] = tagged;
  json::array pool_views;
  for (const Pool& pool : pools) {
    pool_views.push_back(json::object{{"id", pool.id.str()},
                                      {"vcpu", pool.size.vcpu},
                                      {"memory_mib", pool.size.memory_mib},
                                      {"target_ready_slots", pool.target_ready_slots},
                                      {"enabled", pool.enabled}});
  }
  const ImageConfig& config = release.config;
  return json::object{
      {"id", release.is_system() ? json::value() : to_json(release.id)},
      {"template_name", release.template_name},
      {"reference", cat(release.template_name, '@', release.digest)},
      {"content_hash", release.digest},
      {"tags", tag_names(tags)},
      {"runtime", "any"},
      {"arch", "x86_64"},
      {"source", release.source.empty() ? json::value() : json::value(release.source)},
      {"artifact_size_bytes", release.size_bytes},
      {"resources", native::resources_view(config.resources)},
      {"user", config.user},
      {"entrypoint", to_json(config.entrypoint)},
      {"cmd", to_json(config.cmd)},
      {"has_base_snapshot", base_snapshot_bytes.has_value()},
      {"base_snapshot_size_bytes", to_json(base_snapshot_bytes)},
      {"snapshots", json::array{}},
      {"warm_pools", std::move(pool_views)},
      {"built_at", time_view(release.created_at)},
      {"created_at", time_view(release.created_at)}};
}

json::value template_view(const Templates::Listed& listed) {
  const Template& about = listed.about;
  json::array variants;
  for (const Templates::Tagged& tagged : listed.releases) variants.push_back(release_view(tagged));
  return json::object{{"name", about.name},
                      {"description", about.description},
                      {"system", about.org_id == OrgId{}},
                      {"variants", std::move(variants)},
                      {"network_policy", to_json(about.defaults.network_policy)},
                      {"resources", native::resources_view(about.defaults.resources)},
                      {"created_at", time_view(about.created_at)},
                      {"updated_at", time_view(about.updated_at)}};
}

// Parses a change to a template. An absent field is left unchanged, and a null field is cleared.
Templates::Edit parse_edit(const json::value& body) {
  const Field request{body};
  const auto has = [&](const char* key) { return body.as_object().contains(key); };
  Templates::Edit edit;
  if (has("description")) edit.description = request["description"].value_or(std::string{});
  if (has("resources")) edit.resources = native::parse_resources(request["resources"]);
  if (has("default_auto_lifecycle")) edit.idle_policy.emplace();
  if (const Field policy = request["default_auto_lifecycle"])
    edit.idle_policy.emplace(native::parse_auto_lifecycle(policy));
  if (has("network_policy")) edit.network_policy.emplace();
  if (const Field policy = request["network_policy"])
    edit.network_policy.emplace(NetworkPolicy::parse(policy).document());
  return edit;
}

Task<> create_template(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  Field{body}.reject_unknown_keys(
      {"name", "description", "default_auto_lifecycle", "network_policy", "resources"});
  const auto made = co_await call.services.templates.create(
      call.caller.org(), Field{body}["name"].as<std::string>(), parse_edit(body));
  call.audit_detail["template_name"] = made.about.name;
  co_await call.reply(201, template_view(made));
}

Task<> update_template(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  Field{body}.reject_unknown_keys(
      {"description", "default_auto_lifecycle", "network_policy", "resources"});
  const auto changed = co_await call.services.templates.update(
      call.caller.org(), call.http.parameter("name"), parse_edit(body));
  co_await call.reply(200, template_view(changed));
}

Task<> get_template(ApiCall& call) {
  const auto found =
      co_await call.services.templates.get(call.caller.org(), call.http.parameter("name"));
  co_await call.reply(200, template_view(found));
}

// Replaces every `from` with `to`. Template names may contain dots and a paging position may not,
// so `list_templates` escapes "." as "_d" and "_" as "_u".
std::string with_replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

Task<> list_templates(ApiCall& call) {
  const Pager pager = call.pager("templates");
  const auto found = co_await call.services.templates.list(
      call.caller.org(), with_replaced(with_replaced(pager.position(), "_d", "."), "_u", "_"),
      pager.fetch_count());
  co_await call.http.respond(
      pager.respond(found, template_view, [](const Templates::Listed& listed) {
        return with_replaced(with_replaced(listed.about.name, "_", "_u"), ".", "_d");
      }));
}

Task<> delete_template(ApiCall& call) {
  const Receipt receipt = co_await call.services.templates.remove(
      call.caller.org(), idempotency_key(call.http, "DELETE /templates/{name}"),
      call.http.parameter("name"));
  co_await call.reply(202, native::receipt_view(receipt));
}

Task<> list_releases(ApiCall& call) {
  json::array releases;
  for (const Templates::Listed& listed :
       co_await call.services.templates.list(call.caller.org(), "", INT32_MAX)) {
    for (const Templates::Tagged& tagged : listed.releases)
      releases.push_back(release_view(tagged));
  }
  co_await call.reply(200, releases);
}

json::object release_detail(const Release& release) {
  return {{"template_name", release.template_name}, {"content_hash", release.digest}};
}

Task<> tag_release(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"tag", "expected_current_release_id"});
  std::optional<ReleaseId> expected;
  if (const Field id = request["expected_current_release_id"])
    expected = ReleaseId::parse(id.as<std::string>());
  const auto tagged = co_await call.services.templates.tag(
      call.caller.org(), call.id<ReleaseId>("release"), request["tag"].as<std::string>(), expected);
  call.audit_detail = release_detail(tagged.release);
  call.audit_detail["tag"] = request["tag"].as<std::string>();
  co_await call.reply(200, release_view(tagged));
}

Task<> untag_release(ApiCall& call) {
  const std::string& tag = call.http.parameter("tag");
  call.audit_detail = release_detail(co_await call.services.templates.untag(
      call.caller.org(), call.id<ReleaseId>("release"), tag));
  call.audit_detail["tag"] = tag;
  co_await call.http.respond({204});
}

Task<> delete_release(ApiCall& call) {
  call.audit_detail = release_detail(co_await call.services.templates.remove_release(
      call.caller.org(), call.id<ReleaseId>("release")));
  co_await call.http.respond({204});
}

}  // namespace

void add_template_routes(Routes& routes) {
  routes.add("GET", "/templates", list_templates,
             {"listTemplates", "List templates, by name", "", 200, "Page<Template>"});
  routes.add(
      "POST", "/templates", create_template,
      {"createTemplate", "Create a template with no release", "CreateTemplate", 201, "Template"});
  routes.add("GET", "/templates/{name}", get_template,
             {"getTemplate", "Get a template", "", 200, "Template"});
  routes.add("PATCH", "/templates/{name}", update_template,
             {"updateTemplate", "Change a template's defaults", "UpdateTemplate", 200, "Template"});
  routes.add("DELETE", "/templates/{name}", delete_template,
             {"deleteTemplate", "Delete a template and its releases", "Idempotency-Key", 202,
              "Operation"});
  routes.add("GET", "/template-releases", list_releases,
             {"listReleases", "List the releases of all templates", "", 200, "Release[]"});
  routes.add("PUT", "/template-releases/{release}/tag", tag_release,
             {"tagRelease", "Move a tag to a release", "TagRelease", 200, "Release"});
  routes.add("DELETE", "/template-releases/{release}", delete_release,
             {"deleteRelease", "Delete a release", "", 204});
  routes.add("DELETE", "/template-releases/{release}/tags/{tag}", untag_release,
             {"untagRelease", "Take a tag off a release", "", 204});
}

}  // namespace space::api::admin
