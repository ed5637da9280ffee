#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "api/e2b/common.hpp"
#include "api/e2b/steps.hpp"
#include "api/native/routes.hpp"
#include "base/crypto.hpp"

namespace space::api::e2b {

namespace {

using control::Templates;

// A build that has been given an id, and whose steps the client has not sent yet. Reservations are
// kept only in memory: if the server restarts, no work is lost and the client starts again.
struct Reservation {
  OrgId org;
  BuildRequest request;
  Time made_at = now();
};
using Reservations = std::map<std::string, Reservation>;

Task<> reserve(ApiCall& call, Reservations& reserved) {
  constexpr int kMaxReserved = 1000;
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  const auto given = request["name"].value_or(request["alias"].value_or(std::string{}));
  const TemplateRef ref = parse_reference(given);
  Templates::check_own_name(ref.name);
  BuildRequest build{.template_name = ref.name,
                     .tags = {},
                     .resources = {request["cpuCount"].optional<int64_t>(),
                                   request["memoryMB"].optional<int64_t>()}};
  if (const int64_t free = request["minFreeDiskMb"].value_or<int64_t>(0);
      free > Size{}.disk_mib * 9 / 10)
    build.resources.disk_mib = free + free / 8;
  validate(build.resources);
  std::vector<std::string> tags = request["tags"].value_or(std::vector<std::string>{});
  if (tags.empty() || given.find(':') != std::string::npos)
    tags.push_back(swap_default_tag(ref.tag));
  check_count("tags", tags.size(), BuildRequest::kMaxTags, "entries");
  for (const std::string& tag : tags)
    check_tag(build.tags.emplace_back(swap_default_tag(to_lower(tag))));
  for (const std::string& tag : tags) {
    const std::string name = cat(ref.name, ':', tag);
    if (!(co_await snapshots_named(call, name)).empty())
      throw Error(Code::conflict, quote(name), " is a snapshot's name: delete that first");
  }
  std::erase_if(reserved, [](const auto& entry) { return now() - entry.second.made_at > 2h; });
  if (std::ranges::count_if(reserved, [&](const auto& entry) {
        return entry.second.org == call.caller.org();
      }) >= kMaxReserved)
    throw Error(Code::rate_limited, kMaxReserved, " builds have been asked for and not started");
  const json::array names(1, to_json(ref.name));
  const json::object view{{"templateID", ref.name}, {"buildID", build.id.str()},
                          {"public", false},        {"names", names},
                          {"aliases", names},       {"tags", to_json(tags)}};
  const std::string id = build.id.str();
  reserved[id] = {call.caller.org(), std::move(build)};
  co_await call.reply(202, view);
}

bool is_reserved(const ApiCall& call, const Reservations& reserved) {
  const auto found = reserved.find(call.http.parameter("build"));
  return found != reserved.end() && found->second.org == call.caller.org();
}

Task<> start_build(ApiCall& call, Reservations& reserved) {
  const json::value body = co_await read_json(call.http);
  if (!is_reserved(call, reserved))
    throw Error(Code::not_found, "no build ", quote(call.http.parameter("build")),
                " is waiting to start");
  BuildRequest request = std::move(reserved.extract(call.http.parameter("build")).mapped().request);
  parse_steps(Field{body}, request);
  // A template's network policy also applies to its builds.
  const TemplateDefaults defaults =
      co_await call.services.templates.defaults_of(call.caller.org(), request.template_name);
  request.network_policy = defaults.network_policy;
  co_await call.services.builds.submit(call.caller.org(), std::move(request));
  co_await call.http.respond({202});
}

std::string step_view(int64_t step) {
  return step == 0 ? "base" : step < 0 ? "finalize" : cat(step);
}

Task<> build_status(ApiCall& call, const Reservations& reserved) {
  json::object view{{"templateID", call.http.parameter("name")},
                    {"buildID", call.http.parameter("build")},
                    {"status", "waiting"},
                    {"logs", json::array{}},
                    {"logEntries", json::array{}}};
  if (is_reserved(call, reserved)) co_return co_await call.reply(200, view);
  const size_t offset =
      parse_number<uint32_t>(call.http.query("logsOffset").value_or("0")).value_or(0);
  const auto progress = co_await call.services.builds.follow(
      call.caller.org(), call.id<BuildId>("build"), offset, 100);
  const Build& build = progress.build;
  for (const LogLine& line : progress.lines)
    view["logEntries"].as_array().push_back(json::object{{"timestamp", time_view(line.time)},
                                                         {"message", line.text},
                                                         {"level", "info"},
                                                         {"step", step_view(line.step)}});
  view["status"] = !build.has_ended() ? "building" : build.error ? "error" : "ready";
  if (build.error) view["reason"] = {{"message", *build.error}, {"step", step_view(build.step)}};
  co_await call.reply(200, view);
}

std::string upload_signature(const std::string& token, const std::string& name,
                             const std::string& expiry) {
  return to_hex(hmac_sha256(token, cat(name, '/', expiry)));
}

// Responds with a presigned URL for uploading a build context. The URL carries its own signature,
// because one of E2B's SDKs sends no API key with the upload.
Task<> create_upload_link(ApiCall& call) {
  const std::string name = upload_name(call.http.parameter("hash"));
  const std::string expiry = cat((now() + 1h).time_since_epoch() / 1s);
  const std::string& org = call.caller.org().str();
  const std::string token = co_await token_for(call, TokenPurpose::upload, call.caller.org());
  const bool is_secure = call.http.is_secure() || call.http.header("x-forwarded-proto") == "https";
  const std::string url =
      cat(is_secure ? "https://" : "http://", call.http.header("host").value_or(""), "/v3/uploads/",
          org, '/', name, '/', expiry, '/', upload_signature(token, name, expiry));
  const bool is_present = co_await call.services.uploads.has(call.caller.org(), name);
  const json::object view{{"present", is_present}, {"url", url}};
  co_await call.reply(201, view);
}

Task<> store_upload(http::Exchange& exchange, const Services& services, OrgId org) {
  co_await services.uploads.put(org, exchange.parameter("name"), false,
                                [&exchange] { return exchange.read_some(); });
  co_await exchange.respond({200});
}

Task<> receive_upload(http::Exchange& exchange, const Services& services) {
  const OrgId org = OrgId::parse(exchange.parameter("org"));
  const auto is_signed_with = [&exchange](const std::string& token) {
    const std::string& expiry = exchange.parameter("expiry");
    return secrets_equal(exchange.parameter("signature"),
                         upload_signature(token, exchange.parameter("name"), expiry)) &&
           parse_number<int64_t>(expiry) >= now().time_since_epoch() / 1s;
  };
  SignedTokens::Check check{
      TokenPurpose::upload, org.str(), is_signed_with,
      Error(Code::unauthorized,
            "this upload link is wrong, has expired, or its key has been revoked")};
  co_await services.tokens.guard(std::move(check), store_upload(exchange, services, org));
}

Task<> find_alias(ApiCall& call) {
  const std::string& given = call.http.parameter("name");
  const std::string name = parse_reference(given).name;
  const std::vector<Snapshot> snapshots = co_await snapshots_named(call, given);
  bool is_public = false;
  if (snapshots.empty())
    is_public =
        (co_await call.services.templates.get(call.caller.org(), name)).about.org_id == OrgId{};
  const json::object view{{"templateID", name}, {"public", is_public}};
  co_await call.reply(200, view);
}

json::object template_summary(const Templates::Listed& listed) {
  const Release newest = listed.releases.empty() ? Release{} : listed.releases[0].release;
  const Size size = listed.about.defaults.resources.or_else(newest.config.resources).size();
  const json::array names(1, to_json(listed.about.name));
  json::array builds;
  for (const auto& [release, tags, pools, base_bytes] : listed.releases) {
    if (release.is_system()) continue;
    builds.push_back(json::object{{"buildID", release.id.str()},
                                  {"status", "ready"},
                                  {"cpuCount", size.vcpu},
                                  {"memoryMB", size.memory_mib},
                                  {"createdAt", time_view(release.created_at)},
                                  {"updatedAt", time_view(release.created_at)}});
  }
  return {{"templateID", listed.about.name},
          {"buildID", newest.id.str()},
          {"names", names},
          {"aliases", names},
          {"public", listed.about.org_id == OrgId{}},
          {"cpuCount", size.vcpu},
          {"memoryMB", size.memory_mib},
          {"diskSizeMB", size.disk_mib},
          {"buildCount", builds.size()},
          {"builds", builds},
          {"buildStatus", listed.releases.empty() ? "waiting" : "ready"},
          {"envdVersion", kEnvdVersion},
          {"createdBy", nullptr},
          {"lastSpawnedAt", nullptr},
          {"spawnCount", 0},
          {"createdAt", time_view(listed.about.created_at)},
          {"updatedAt", time_view(listed.about.updated_at)}};
}

Task<> list_all_templates(ApiCall& call) {
  json::array templates;
  for (const Templates::Listed& listed :
       co_await call.services.templates.list(call.caller.org(), "", INT32_MAX))
    templates.push_back(template_summary(listed));
  co_await call.reply(200, templates);
}

Task<> describe_template(ApiCall& call) {
  const Templates::Listed listed = co_await call.services.templates.get(
      call.caller.org(), parse_reference(call.http.parameter("name")).name);
  co_await call.reply(200, template_summary(listed));
}

Task<> assign_tags(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const auto tags = Field{body}["tags"].as<std::vector<std::string>>();
  std::ranges::for_each(tags, check_tag);
  const auto found = co_await call.services.templates.resolve(
      call.caller.org(), parse_reference(Field{body}["target"].as<std::string>()));
  for (const std::string& tag : tags)
    co_await call.services.templates.tag(call.caller.org(), found.release.id,
                                         swap_default_tag(to_lower(tag)));
  const json::object view{{"buildID", found.release.id.str()}, {"tags", to_json(tags)}};
  co_await call.reply(201, view);
}

Task<std::vector<Tag>> tags_of(const ApiCall& call, std::string name) {
  const Templates::Listed listed =
      co_await call.services.templates.get(call.caller.org(), parse_reference(name).name);
  std::vector<Tag> tags;
  for (const Templates::Tagged& tagged : listed.releases)
    tags.insert(tags.end(), tagged.tags.begin(), tagged.tags.end());
  co_return tags;
}

Task<> remove_tags(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const auto names = Field{body}["tags"].as<std::vector<std::string>>();
  for (const Tag& tag : co_await tags_of(call, Field{body}["name"].as<std::string>())) {
    if (std::ranges::count(names, swap_default_tag(tag.name), to_lower) > 0)
      co_await call.services.templates.untag(call.caller.org(), tag.release_id, tag.name);
  }
  co_await call.http.respond({204});
}

Task<> list_tags(ApiCall& call) {
  json::array tags;
  for (const Tag& tag : co_await tags_of(call, call.http.parameter("name")))
    tags.push_back(json::object{{"tag", swap_default_tag(tag.name)},
                                {"buildID", tag.release_id.str()},
                                {"createdAt", time_view(tag.created_at)}});
  co_await call.reply(200, tags);
}

// Deletes a snapshot, a template or a tag. The reference is the last path segment, because some
// clients do not percent-encode the slash in "namespace/name".
Task<> remove_template(ApiCall& call) {
  const std::string& reference = call.http.target.segments.back();
  const std::vector<Snapshot> snapshots = co_await snapshots_named(call, reference);
  for (const Snapshot& snapshot : snapshots)
    co_await call.services.checkpoints.remove_standalone_snapshot(snapshot);
  const TemplateRef ref = parse_reference(reference);
  if (snapshots.empty() && reference.find(':') == std::string::npos) {
    co_await call.services.templates.remove(call.caller.org(), unique_request_key(), ref.name);
  } else if (snapshots.empty()) {
    const std::vector<Tag> tags = co_await tags_of(call, ref.name);
    const auto tag = std::ranges::find(tags, ref.tag, &Tag::name);
    if (tag == tags.end()) throw Error(Code::not_found, "there is no tag ", quote(reference));
    co_await call.services.templates.untag(call.caller.org(), tag->release_id, tag->name);
  }
  co_await call.http.respond({204});
}

}  // namespace

void add_template_routes(Routes& routes) {
  const auto reserved = std::make_shared<Reservations>();
  routes.add("POST", "/v3/templates",
             [reserved](ApiCall& call) { return reserve(call, *reserved); });
  routes.add("POST", "/v2/templates/{name}/builds/{build}",
             [reserved](ApiCall& call) { return start_build(call, *reserved); });
  routes.add("GET", "/templates/{name}/builds/{build}/status",
             [reserved](ApiCall& call) { return build_status(call, *reserved); });
  routes.add("GET", "/templates/{name}/files/{hash}", create_upload_link);
  routes.add_without_account(AuthMethod::signature, "PUT",
                             "/v3/uploads/{org}/{name}/{expiry}/{signature}", receive_upload);
  routes.add("GET", "/templates", list_all_templates);
  routes.add("GET", "/v2/templates", list_all_templates);
  routes.add("GET", "/templates/{name}", describe_template);
  routes.add("GET", "/templates/aliases/{name}", find_alias);
  routes.add("POST", "/templates/tags", assign_tags);
  routes.add("DELETE", "/templates/tags", remove_tags);
  routes.add("GET", "/templates/{name}/tags", list_tags);
  routes.add("DELETE", "/templates/{name}/*", remove_template);
}

}  // namespace space::api::e2b
