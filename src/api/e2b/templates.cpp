#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "api/e2b/common.hpp"
#include "api/e2b/steps.hpp"
#include "api/native/routes.hpp"
#include "base/crypto.hpp"

namespace space::api::e2b {

namespace {

using control::Templates;

// What E2B shows as the build of a template that has none.
constexpr const char* kNoBuild = "00000000-0000-0000-0000-000000000000";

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
    throw Error(Code::rate_limited,
                "you have reached the maximum number of concurrent template builds: ", kMaxReserved,
                " have been asked for and not started");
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

const char* status_view(const Build& build) {
  return !build.has_ended() ? "building" : build.error ? "error" : "ready";
}

// Returns the build that the URL path names, with a page of its log. Harbor goes on without a
// build whose status is "not found", and gives up on any other error.
Task<control::Builds::Progress> progress_of(const ApiCall& call, size_t offset) {
  const auto id = call.id<BuildId>("build");
  try {
    co_return co_await call.services.builds.follow(call.caller.org(), id, offset, 100);
  } catch (const Error& error) {
    if (error.code() != Code::not_found) throw;
    throw Error(Code::not_found, "Build '", id, "' not found");
  }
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
  const auto progress = co_await progress_of(call, offset);
  const Build& build = progress.build;
  for (const LogLine& line : progress.lines)
    view["logEntries"].as_array().push_back(json::object{{"timestamp", time_view(line.time)},
                                                         {"message", line.text},
                                                         {"level", "info"},
                                                         {"step", step_view(line.step)}});
  view["status"] = status_view(build);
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

bool is_system(const Templates::Listed& listed) { return listed.about.org_id == OrgId{}; }

Task<Templates::Listed> template_named(const ApiCall& call, std::string reference) {
  const std::string name = parse_reference(reference).name;
  try {
    co_return co_await call.services.templates.get(call.caller.org(), name);
  } catch (const Error& error) {
    if (error.code() != Code::not_found) throw;
    throw no_template_error(name);
  }
}

// Like `template_named`, for a template that the caller wants to change.
Task<Templates::Listed> own_template_named(const ApiCall& call, std::string reference) {
  Templates::Listed listed = co_await template_named(call, std::move(reference));
  if (is_system(listed)) throw system_template_error(listed.about.name);
  co_return listed;
}

Task<> find_alias(ApiCall& call) {
  const std::string& given = call.http.parameter("name");
  const std::string name = parse_reference(given).name;
  const std::vector<Snapshot> snapshots = co_await snapshots_named(call, given);
  bool is_public = false;
  if (snapshots.empty()) is_public = is_system(co_await template_named(call, given));
  const json::object view{{"templateID", name}, {"public", is_public}};
  co_await call.reply(200, view);
}

// A template with its builds, newest first. E2B's API knows only builds, and builds with the same
// result share one release.
struct History {
  Templates::Listed listed;
  std::vector<Build> builds;

  // Returns the id of the last build that had made `release` by `time`. If no such build is on
  // record, returns another id that works as well in a reference.
  std::string build_id(const Release& release, Time time = Time::max()) const {
    if (release.is_system()) return control::system_build_id(release).str();
    const Build* last = nullptr;
    for (const Build& build : builds) {
      if (build.state == BuildState::succeeded && build.digest == release.digest &&
          build.updated_at <= time && (last == nullptr || build.updated_at > last->updated_at))
        last = &build;
    }
    return last == nullptr ? release.id.str() : last->id.str();
  }
};

Task<History> history_of(const ApiCall& call, Templates::Listed listed) {
  std::vector<Build> builds =
      co_await call.services.builds.list(listed.about.org_id, listed.about.name, {}, INT32_MAX);
  co_return History{std::move(listed), std::move(builds)};
}

Task<History> history_named(const ApiCall& call, std::string reference) {
  Templates::Listed listed = co_await template_named(call, std::move(reference));
  co_return co_await history_of(call, std::move(listed));
}

// Describes the builds that have a release, have failed, or are still running.
json::array build_views(const History& history) {
  const Templates::Listed& listed = history.listed;
  json::array views;
  const auto add = [&](const Build& build, const Templates::Tagged& made) {
    const Size size = listed.about.defaults.resources.or_else(made.release.config.resources).size();
    json::array tags;
    for (const Tag& tag : made.tags) {
      if (history.build_id(made.release, tag.created_at) == build.id.str())
        tags.emplace_back(swap_default_tag(tag.name));
    }
    views.push_back(json::object{{"buildID", build.id.str()},
                                 {"status", status_view(build)},
                                 {"tags", std::move(tags)},
                                 {"cpuCount", size.vcpu},
                                 {"memoryMB", size.memory_mib},
                                 {"diskSizeMB", size.disk_mib},
                                 {"envdVersion", kEnvdVersion},
                                 {"createdAt", time_view(build.created_at)},
                                 {"updatedAt", time_view(build.updated_at)}});
    if (build.has_ended()) views.back().as_object()["finishedAt"] = time_view(build.updated_at);
  };
  for (const Build& build : history.builds) {
    if (build.state != BuildState::succeeded) add(build, {});
    for (const Templates::Tagged& made : listed.releases) {
      if (build.state == BuildState::succeeded && build.digest == made.release.digest)
        add(build, made);
    }
  }
  for (const Templates::Tagged& made : listed.releases) {
    const Release& release = made.release;
    const std::string id = history.build_id(release);
    if (release.is_system() || id == release.id.str())
      add({.id = BuildId::parse(id),
           .state = BuildState::succeeded,
           .created_at = release.created_at,
           .updated_at = release.created_at},
          made);
  }
  return views;
}

// Returns the build, among `builds`, from which a sandbox starts if its create names no tag.
const json::value* default_build(const json::array& builds) {
  const auto* const found = std::ranges::find_if(builds, [](const json::value& build) {
    return std::ranges::count(build.at("tags").as_array(), json::value("default")) > 0;
  });
  return found == builds.end() ? nullptr : found;
}

json::object template_summary(const History& history) {
  const Templates::Listed& listed = history.listed;
  const json::array names(1, to_json(listed.about.name));
  const json::array builds = build_views(history);
  const Release newest = listed.releases.empty() ? Release{} : listed.releases[0].release;
  const Size size = listed.about.defaults.resources.or_else(newest.config.resources).size();
  json::object view{{"templateID", listed.about.name},
                    {"buildID", listed.releases.empty() ? kNoBuild : history.build_id(newest)},
                    {"names", names},
                    {"aliases", names},
                    {"description", listed.about.description},
                    {"public", is_system(listed)},
                    {"isDefault", is_system(listed)},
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
  if (const json::value* build = default_build(builds)) {
    view["defaultBuild"] = *build;
    for (const char* name : {"buildID", "cpuCount", "memoryMB", "diskSizeMB"})
      view[name] = build->at(name);
  }
  return view;
}

size_t page_size_of(const ApiCall& call) {
  const size_t limit = parse_number<uint32_t>(call.http.query("limit").value_or("100")).value_or(0);
  check_range("limit", limit, 1, 100);
  return limit;
}

// Serves up to `limit` templates. The token for the next page is the name of the last one.
Task<> list_templates(ApiCall& call, size_t limit) {
  const std::string after = cat(call.http.query("nextToken").value_or(""));
  std::vector<Templates::Listed> found =
      co_await call.services.templates.list(call.caller.org(), after, limit + 1);
  if (found.size() > limit) {
    found.pop_back();
    call.http.always.add("x-next-token", found.back().about.name);
  }
  json::array templates;
  for (const Templates::Listed& listed : found)
    templates.push_back(template_summary(co_await history_of(call, listed)));
  co_await call.reply(200, templates);
}

Task<> describe_template(ApiCall& call) {
  const History history = co_await history_named(call, call.http.parameter("name"));
  co_await call.reply(200, template_summary(history));
}

// Serves `e2b template publish` and `unpublish`. An organisation's template is always private.
Task<> update_template(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Templates::Listed listed = co_await own_template_named(call, call.http.parameter("name"));
  if (Field{body}["public"].value_or(false))
    throw invalid_field("public",
                        "is not supported by this server: organisations do not share templates");
  const json::object view{{"names", json::array(1, to_json(listed.about.name))}};
  co_await call.reply(200, view);
}

// Serves one page of a template's builds. The token for the next page is the id of the last build.
Task<> list_builds_of_template(ApiCall& call) {
  const size_t limit = page_size_of(call);
  const History history = co_await history_named(call, call.http.parameter("name"));
  std::string_view after = call.http.query("nextToken").value_or("");
  const auto statuses = split(call.http.query("statuses").value_or(""), ',');
  const auto tags = split(call.http.query("tags").value_or(""), ',');
  const auto is_wanted = [&](const json::value& build) {
    const auto is_in = [](const auto& wanted, const json::value& name) {
      return std::ranges::count(wanted, std::string_view{name.as_string()}) > 0;
    };
    return (statuses.empty() || is_in(statuses, build.at("status"))) &&
           (tags.empty() ||
            std::ranges::any_of(build.at("tags").as_array(),
                                [&](const json::value& tag) { return is_in(tags, tag); }));
  };
  json::array page;
  for (const json::value& build : build_views(history)) {
    if (!after.empty()) {
      if (build.at("buildID").as_string() == after) after = {};
    } else if (!is_wanted(build)) {
      continue;
    } else if (page.size() < limit) {
      page.push_back(build);
    } else {
      call.http.always.add("x-next-token", cat(page.back().at("buildID").as_string()));
      break;
    }
  }
  if (!after.empty()) throw invalid_field("nextToken", "names no build of this template");
  co_await call.reply(200, page);
}

// Returns the tags of a request, in lower case and without repeats.
std::set<std::string> parse_tags(const Field& field) {
  std::set<std::string> tags;
  for (const std::string& tag : field.as<std::vector<std::string>>())
    check_tag(*tags.insert(to_lower(tag)).first);
  if (tags.empty()) throw invalid_field(field.path(), "must have at least one tag");
  return tags;
}

Task<> assign_tags(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const std::set<std::string> tags = parse_tags(Field{body}["tags"]);
  const auto target = Field{body}["target"].as<std::string>();
  Templates::Listed listed = co_await own_template_named(call, target);
  call.audit_detail = {{"template_name", listed.about.name},
                       {"tags", to_json(std::vector(tags.begin(), tags.end()))}};
  const Release release = co_await release_named(call, parse_reference(target));
  for (const std::string& tag : tags)
    co_await call.services.templates.tag(call.caller.org(), release.id, swap_default_tag(tag));
  const History history = co_await history_of(call, std::move(listed));
  const json::object view{{"buildID", history.build_id(release)},
                          {"tags", json::array(tags.begin(), tags.end())}};
  co_await call.reply(201, view);
}

std::vector<Tag> tags_of(const Templates::Listed& listed) {
  std::vector<Tag> tags;
  for (const Templates::Tagged& tagged : listed.releases)
    tags.insert(tags.end(), tagged.tags.begin(), tagged.tags.end());
  return tags;
}

Task<> remove_tags(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const std::set<std::string> names = parse_tags(Field{body}["tags"]);
  const auto name = Field{body}["name"].as<std::string>();
  call.audit_detail = {{"template_name", parse_reference(name).name},
                       {"tags", to_json(std::vector(names.begin(), names.end()))}};
  if (names.contains("default"))
    throw Error(Code::invalid_argument, "Cannot delete the 'default' tag");
  if (name.find(':') != std::string::npos)
    throw invalid_field("name", "should not contain a tag: put that in `tags`");
  const Templates::Listed listed = co_await own_template_named(call, name);
  for (const Tag& tag : tags_of(listed)) {
    if (names.contains(swap_default_tag(tag.name)))
      co_await call.services.templates.untag(call.caller.org(), tag.release_id, tag.name);
  }
  co_await call.http.respond({204});
}

Task<> list_tags(ApiCall& call) {
  json::array tags;
  const History history = co_await history_named(call, call.http.parameter("name"));
  for (const Templates::Tagged& made : history.listed.releases) {
    for (const Tag& tag : made.tags)
      tags.push_back(json::object{{"tag", swap_default_tag(tag.name)},
                                  {"buildID", history.build_id(made.release, tag.created_at)},
                                  {"createdAt", time_view(tag.created_at)}});
  }
  co_await call.reply(200, tags);
}

// Deletes a snapshot, a template or a tag. The reference is the last path segment, because some
// clients do not percent-encode the slash in "namespace/name".
Task<> remove_template(ApiCall& call) {
  const std::string& reference = call.http.target.segments.back();
  const std::vector<Snapshot> snapshots = co_await snapshots_named(call, reference);
  for (const Snapshot& snapshot : snapshots)
    co_await call.services.checkpoints.remove_standalone_snapshot(snapshot);
  if (!snapshots.empty()) co_return co_await call.http.respond({204});
  const TemplateRef ref = parse_reference(reference);
  const std::vector<Tag> tags = tags_of(co_await own_template_named(call, reference));
  if (reference.find(':') == std::string::npos) {
    co_await call.services.templates.remove(call.caller.org(), unique_request_key(), ref.name);
  } else {
    const auto tag = std::ranges::find(tags, ref.tag, &Tag::name);
    if (tag == tags.end()) throw no_tag_error(ref);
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
             [reserved](ApiCall& call) { return start_build(call, *reserved); }, {"createBuild"});
  routes.add("GET", "/templates/{name}/builds/{build}/status",
             [reserved](ApiCall& call) { return build_status(call, *reserved); });
  routes.add("GET", "/templates/{name}/files/{hash}", create_upload_link);
  routes.add_without_account(AuthMethod::signature, "PUT",
                             "/v3/uploads/{org}/{name}/{expiry}/{signature}", receive_upload);
  routes.add("GET", "/templates",
             [](ApiCall& call) { return list_templates(call, INT32_MAX - 1); });
  routes.add("GET", "/v2/templates",
             [](ApiCall& call) { return list_templates(call, page_size_of(call)); });
  for (const char* path : {"/templates/{name}", "/v2/templates/{name}"}) {
    routes.add("GET", path, describe_template);
    routes.add("PATCH", path, update_template, {"updateTemplate"});
  }
  routes.add("GET", "/templates/aliases/{name}", find_alias);
  routes.add("GET", "/templates/{name}/builds", list_builds_of_template);
  routes.add("POST", "/templates/tags", assign_tags, {"tagRelease"});
  routes.add("DELETE", "/templates/tags", remove_tags, {"untagRelease"});
  routes.add("GET", "/templates/{name}/tags", list_tags);
  routes.add("DELETE", "/templates/{name}/*", remove_template, {"deleteTemplate"});
}

}  // namespace space::api::e2b
