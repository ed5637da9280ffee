#include "cli/client/builds.hpp"

#include <csignal>

#include "cli/client/docker_config.hpp"
#include "cli/client/upload.hpp"
#include "cli/framework/console.hpp"
#include "model/template.hpp"

namespace space::cli {

Error build_error(const json::value& build) {
  return Error(Code::failed_precondition, strip_control_codes(text_at(build, "error")));
}

Task<json::value> submit_build(ApiClient& api, const std::string& name,
                               std::vector<std::string> tags, json::object body) {
  const TemplateRef ref = TemplateRef::parse(name);
  if (!ref.digest.empty())
    throw Error(Code::invalid_argument,
                "a new release is named NAME or NAME:TAG, and not by a digest");
  if (tags.empty() || name != ref.name) tags.push_back(ref.tag);
  body["publish_tags"] = to_json(tags);
  return api.call({"POST", template_path(ref.name) + "/builds", std::move(body)});
}

Task<> cancel_build(ApiClient& api, json::value build) {
  ApiClient::Request request{"POST", cat(template_path(text_at(build, "template_name")), "/builds/",
                                         text_at(build, "job_id"), ":cancel")};
  co_await api.call(std::move(request));
}

Task<json::value> follow_build(ApiClient& api, json::value build, BuildLog log) {
  const std::string path = cat(template_path(text_at(build, "template_name")), "/builds/",
                               text_at(build, "job_id"), "/logs?offset=");
  int64_t offset = 0;
  for (;;) {
    ApiClient::Request request{"GET", cat(path, offset), {}, {{"prefer", "wait=60"}}};
    const json::value page = co_await api.call(std::move(request));
    const json::array& lines = page.at("lines").as_array();
    if (lines.empty() &&
        (page.at("build").at("state") == "succeeded" || page.at("build").at("state") == "failed"))
      co_return page.at("build");
    offset += std::ssize(lines);
    for (const json::value& line : lines) {
      if (log == BuildLog::shown)
        write_all(STDERR_FILENO, strip_control_codes(text_at(line, "text")) + '\n');
    }
  }
}

Task<json::value> follow_or_cancel_build(ApiClient& api, json::value build) {
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  std::optional<json::value> ended;
  co_await on_failure(interruptible(signals, store_result(follow_build(api, build), ended)),
                      cancel_build(api, build));
  co_return std::move(*ended);
}

Task<std::string> prepare_import_source(ApiClient& api, std::string source) {
  for (const std::string_view form : {"oci-archive:", "docker-archive:"}) {
    if (!source.starts_with(form)) continue;
    const std::string upload = co_await upload_file(api, source.substr(form.size()));
    co_return cat(form, upload);
  }
  if (fs::is_regular_file(source))
    throw Error(Code::invalid_argument, "say what kind of archive that is: oci-archive:", source,
                " or docker-archive:", source);
  co_return registry_source(source);
}

Task<std::string> template_for_image(ApiClient& api, std::string image) {
  const std::string source = co_await prepare_import_source(api, image);
  const std::string name = template_name_for(source);
  try {
    ApiClient::Request lookup{"GET", template_path(name)};
    co_await api.call(std::move(lookup));
    co_return name;
  } catch (const Error& error) {
    if (error.code() != Code::not_found) throw;
  }
  json::object body{{"import", source}, {"pull", false}};
  DockerConfig{}.add_logins({source}, body);
  json::value build = co_await submit_build(api, name, {}, std::move(body));
  build = co_await follow_or_cancel_build(api, build);
  if (!build.at("error").is_null()) throw build_error(build);
  co_return name;
}

}  // namespace space::cli
