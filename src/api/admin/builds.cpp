#include <optional>

#include "api/admin/routes.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"
#include "http/sse.hpp"

namespace space::api::admin {

namespace {

constexpr size_t kLogPage = 1000;

json::value build_view(const Build& build) {
  return json::object{{"job_id", build.id.str()},
                      {"template_name", build.template_name},
                      {"state", name_of(build.state)},
                      {"cancelled", build.error == Build::kCancelled},
                      {"content_hash", to_json(build.digest)},
                      {"error", to_json(build.error)},
                      {"created_at", time_view(build.created_at)},
                      {"updated_at", time_view(build.updated_at)}};
}

json::value line_view(const LogLine& line) {
  return json::object{{"time", time_view(line.time)}, {"text", line.text}};
}

// Parses the source of an image import. An archive must be named by the SHA-256 of its upload, so
// that a caller cannot make the server read one of its own files.
BaseImage parse_import(const Field& source) {
  const auto text = source.as<std::string>();
  for (const std::string_view form : {"oci-archive:", "docker-archive:"}) {
    if (!text.starts_with(form)) continue;
    if (text.size() != form.size() + 64 || !is_lower_hex(text.substr(form.size())))
      throw invalid_field(
          source.path(),
          "must name an archive by the SHA-256 under which it was sent to PUT /uploads/{sha256}");
    return {BaseImage::Kind::image, text};
  }
  return {BaseImage::Kind::image, registry_source(text)};
}

// The secrets of a step are files in the agent's folder, which is small.
Environment parse_build_secrets(const Field& secrets) {
  constexpr size_t kMaxBytesEach = 500 * kKiB;
  constexpr size_t kMaxBytes = 4 * kMiB;
  size_t total = 0;
  for (const std::string& id : secrets.keys()) {
    const size_t bytes = secrets[id].bytes().size();
    check_count(secrets[id].path(), bytes, kMaxBytesEach, "bytes");
    check_count(secrets.path(), total += id.size() + bytes, kMaxBytes, "bytes");
  }
  return secrets.as<Environment>();
}

BuildRequest parse_build(const ApiCall& call, const Field& body) {
  body.reject_unknown_keys({"recipe", "dockerfile", "import", "context_sha256", "build_args",
                            "target", "login", "logins", "secrets_base64", "publish_tags", "force",
                            "pull", "start", "resources", "build_resources", "network_policy",
                            "client"});
  if (int{bool{body["recipe"]}} + int{bool{body["dockerfile"]}} + int{bool{body["import"]}} != 1)
    throw invalid_field("recipe", "or else dockerfile or import is required, and only one of them");
  BuildRequest request{.template_name = call.http.parameter("name"),
                       .force = body["force"].value_or(false),
                       .pull = body["pull"].value_or(bool{body["import"]}),
                       .start = body["start"].value_or(false),
                       .builder = native::parse_resources(body["build_resources"]),
                       .resources = native::parse_resources(body["resources"])};
  request.tags = body["publish_tags"].value_or(request.tags);
  if (const Field login = body["login"])
    request.login = {login["username"].as<std::string>(), login["password"].as<std::string>(),
                     login["registry"].value_or(std::string{})};
  for (const Field& login : body["logins"].items_if_any())
    request.logins.push_back({login["username"].as<std::string>(),
                              login["password"].as<std::string>(),
                              login["registry"].as<std::string>()});
  if (const Field secrets = body["secrets_base64"]) request.secrets = parse_build_secrets(secrets);
  if (const Field policy = body["network_policy"])
    request.network_policy = NetworkPolicy::parse(policy).document();
  const User& user = call.caller.user;
  if (body["recipe"])
    parse_recipe(body["recipe"],
                 user.role == Role::organization_admin &&
                     user.org_id == call.services.accounts.cluster().managing_org_id,
                 request);
  if (body["import"]) request.stages = {{.base = parse_import(body["import"])}};
  if (body["dockerfile"])
    request.stages = parse_dockerfile(
        body["dockerfile"].as<std::string>(), body["build_args"].value_or(Environment{}),
        body["target"].value_or(std::string{}), body["context_sha256"].value_or(std::string{}));
  return request;
}

Task<> submit_build(ApiCall& call, BuildRequest request, json::value body) {
  std::optional<control::RequestKey> key;
  if (call.http.header("idempotency-key"))
    key = idempotency_key(call.http, "POST /templates/{name}/builds");
  // The fingerprint is stored, so it must not depend on a secret.
  for (const char* name : {"login", "logins", "secrets_base64"}) body.as_object().erase(name);
  json::array fingerprint{request.template_name, std::move(body)};
  co_await call.services.recordings.prepare(call.caller.org(), request.network_policy);
  const Build build = co_await call.services.builds.submit(call.caller.org(), std::move(request),
                                                           std::move(key), std::move(fingerprint));
  call.audit_detail["job_id"] = build.id.str();
  co_await call.reply(202, build_view(build));
}

Task<> create_build(ApiCall& call) {
  const json::value body = co_await read_json(call.http, 16 * kMiB);
  co_await submit_build(call, parse_build(call, Field{body}), body);
}

Task<> create_system_build(ApiCall& call) {
  const json::value body = co_await read_optional_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"base", "force", "publish_tags"});
  const auto name = system_template_name(call.http.parameter("name"));
  if (!name)
    throw Error(Code::not_found, "the system templates are ",
                join({kSystemTemplates.begin(), kSystemTemplates.end()}, ", "));
  if (request["base"])
    throw invalid_field("base", "is not offered: a system template is built by its own recipe");
  BuildRequest wanted{.template_name = *name, .force = request["force"].value_or(false)};
  if (request["publish_tags"].value_or(wanted.tags) != wanted.tags)
    throw invalid_field("publish_tags", "can only be latest, for a system template");
  co_await submit_build(call, std::move(wanted), body);
}

Task<control::Builds::Progress> progress_of(ApiCall& call, size_t offset, size_t limit,
                                            Duration timeout) {
  const auto id = call.id<BuildId>("job");
  auto progress =
      co_await call.services.builds.follow(call.caller.org(), id, offset, limit, timeout);
  if (progress.build.template_name != call.http.parameter("name"))
    throw Error(Code::not_found, "that template has no build ", id);
  co_return progress;
}

Task<> get_build(ApiCall& call) {
  const auto progress = co_await progress_of(call, SIZE_MAX, 0, preferred_wait(call.http));
  co_await call.reply(200, build_view(progress.build));
}

Task<> list_builds(ApiCall& call, std::optional<std::string> template_name) {
  const Pager pager = call.pager("builds of " + template_name.value_or(""));
  const auto found =
      co_await call.services.builds.list(call.caller.org(), std::move(template_name),
                                         newest_first_position(pager), pager.fetch_count());
  co_await call.http.respond(pager.respond(found, build_view, newest_first_key<Build>));
}

Task<> stream_log(ApiCall& call, size_t offset) {
  for (bool has_ended = false; !has_ended;) {
    const auto progress = co_await progress_of(call, offset, kLogPage, http::kKeepAliveInterval);
    std::string text;
    for (const LogLine& line : progress.lines)
      http::append_event(text, "log", line_view(line), ++offset);
    has_ended = progress.build.has_ended() && progress.lines.size() < kLogPage;
    if (has_ended) http::append_event(text, "build", build_view(progress.build));
    co_await call.http.write(text.empty() ? http::kKeepAliveComment : text);
  }
}

Task<> get_build_log(ApiCall& call) {
  const auto offset = parse_number<uint32_t>(call.http.query("offset").value_or("0"));
  if (!offset) throw invalid_field("offset", "must be a whole number");
  const auto progress = co_await progress_of(call, *offset, kLogPage, preferred_wait(call.http));
  if (http::wants_events(call.http)) {
    const int64_t from = last_event_id(call.http).value_or(*offset);
    co_await http::begin_events(call.http);
    co_return co_await call.http.while_connected(stream_log(call, from));
  }
  json::array lines;
  for (const LogLine& line : progress.lines) lines.push_back(line_view(line));
  const json::object view{{"lines", std::move(lines)},
                          {"next_offset", *offset + progress.lines.size()},
                          {"build", build_view(progress.build)}};
  co_await call.reply(200, view);
}

Task<> cancel_build(ApiCall& call) {
  const auto progress = co_await progress_of(call, 0, 0, {});
  const Build build = co_await call.services.builds.cancel(call.caller.org(), progress.build.id);
  co_await call.reply(200, build_view(build));
}

Task<> put_upload(ApiCall& call) {
  co_await call.services.uploads.put(call.caller.org(), call.http.parameter("sha256"), true,
                                     [&call] { return call.http.read_some(); });
  co_await call.http.respond({204});
}

Task<> find_upload(ApiCall& call) {
  const bool is_present =
      co_await call.services.uploads.has(call.caller.org(), call.http.parameter("sha256"));
  const json::object view{{"present", is_present}};
  co_await call.reply(200, view);
}

}  // namespace

void add_build_routes(Routes& routes) {
  routes.add(
      "GET", "/template-builds", [](ApiCall& call) { return list_builds(call, {}); },
      {"listAllBuilds", "List the builds of all templates, newest first", "", 200, "Page<Build>"});
  routes.add("GET", "/templates/{name}/builds",
             [](ApiCall& call) { return list_builds(call, call.http.parameter("name")); },
             {"listBuilds", "List a template's builds, newest first", "", 200, "Page<Build>"});
  routes.add("POST", "/templates/{name}/builds", create_build,
             {"createBuild", "Import an image, or build a Dockerfile or a recipe", "CreateBuild",
              202, "Build"});
  routes.add("POST", "/templates/{name}/builds/{job}:cancel", cancel_build,
             {"cancelBuild", "Cancel a build", "", 200, "Build"});
  routes.add("GET", "/templates/{name}/builds/{job}", get_build,
             {"getBuild", "Get a build, or wait for it", "Prefer", 200, "Build"});
  routes.add("GET", "/templates/{name}/builds/{job}/logs", get_build_log,
             {"getBuildLog", "Read or stream a build's log", "Prefer offset", 200,
              "BuildLog Events<LogLine>"});
  routes.add("GET", "/uploads/{sha256}", find_upload,
             {"getUpload", "Say whether an upload is here", "", 200, "Upload"});
  routes.add("PUT", "/uploads/{sha256}", put_upload,
             {"putUpload", "Upload a build's context, or an image's archive",
              "application/octet-stream", 204});
}

void add_system_template_routes(Routes& routes) {
  routes.add(
      "POST", "/system-templates/{name}/builds", create_system_build,
      {"createSystemBuild", "Build a system template again", "CreateSystemBuild?", 202, "Build"});
}

}  // namespace space::api::admin
