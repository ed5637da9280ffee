#include <algorithm>
#include <vector>

#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/images.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {

namespace {

Task<std::string> path_of_release(ApiClient& api, TemplateRef ref) {
  ApiClient::Request request{"GET", template_path(ref.name)};
  const json::value found = co_await api.call(std::move(request));
  if (found.at("system").as_bool()) throw shared_template(ref.name);
  for (const json::value& release : found.at("variants").as_array()) {
    if (ref.digest.empty()
            ? std::ranges::count(release.at("tags").as_array(), json::value(ref.tag)) > 0
            : text_at(release, "content_hash").starts_with(ref.digest))
      co_return "/template-releases/" + text_at(release, "id");
  }
  throw Error(Code::not_found, "there is no release ", quote(ref.str()),
              ": see `space template list`");
}

}  // namespace

std::string template_path(std::string_view name) {
  return "/templates/" + http::percent_encode(name);
}

Task<json::value> follow_build(ApiClient& api, json::value build, bool quiet) {
  const std::string path = cat(template_path(text_at(build, "template_name")), "/builds/",
                               text_at(build, "job_id"), "/logs?offset=");
  for (int64_t offset = 0;;) {
    ApiClient::Request request{"GET", cat(path, offset), {}, {{"prefer", "wait=60"}}};
    const json::value page = co_await api.call(std::move(request));
    const json::array& lines = page.at("lines").as_array();
    if (lines.empty() &&
        (page.at("build").at("state") == "succeeded" || page.at("build").at("state") == "failed"))
      co_return page.at("build");
    offset += std::ssize(lines);
    for (const json::value& line : lines) {
      if (!quiet) write_all(STDERR_FILENO, printable(text_at(line, "text")) + '\n');
    }
  }
}

Task<int> template_status(ClientOptions client, std::string name, std::string job, Format format) {
  ApiClient api{client};
  const std::string builds = template_path(name) + "/builds";
  ApiClient::Request request{
      "GET", job.empty() ? builds + "?limit=1" : cat(builds, '/', BuildId::parse(job))};
  json::value build = co_await api.call(std::move(request));
  if (job.empty() && build.at("data").as_array().empty())
    throw Error(Code::not_found, quote(name), " has had no build in the last 7 days");
  if (job.empty()) build = json::value(build.at("data").at(0));
  if (format == Format::json) {
    print(to_text(build));
    co_return 0;
  }
  build = co_await follow_build(api, build);
  std::vector<Row> rows;
  for (const char* key : {"job_id", "state", "content_hash", "error"}) {
    if (!build.at(key).is_null()) rows.push_back({key, printable(text_at(build, key))});
  }
  print_table(rows);
  co_return build.at("error").is_null() ? 0 : 1;
}

Task<int> template_list(ClientOptions client, Format format) {
  ApiClient api{client};
  const json::array templates = co_await api.list("/templates");
  if (format == Format::json) {
    print(to_text(templates));
    co_return 0;
  }
  std::vector<Row> rows{{"NAME", "TAGS", "DIGEST", "SIZE", "BUILT", "SOURCE"}};
  for (const json::value& listed : templates) {
    if (listed.at("variants").as_array().empty())
      rows.push_back({cell(listed, "name"), "-", "-", "-",
                      listed.at("system").as_bool() ? "on first use" : "-", "-"});
    for (const json::value& release : listed.at("variants").as_array()) {
      const std::string tags = join(from_json<Row>(release.at("tags")), ",");
      rows.push_back({cell(listed, "name"), tags.empty() ? "-" : tags,
                      cell(release, "content_hash").substr(0, 19),
                      cat((release.at("artifact_size_bytes").as_int64() + kMiB - 1) / kMiB, " MiB"),
                      cell(release, "built_at"),
                      listed.at("system").as_bool() ? "system" : cell(release, "source")});
    }
  }
  print_table(rows);
  co_return 0;
}

Task<int> template_tag(ClientOptions client, std::string reference, std::string tag) {
  ApiClient api{client};
  const std::string release = co_await path_of_release(api, TemplateRef::parse(reference));
  ApiClient::Request request{"PUT", release + "/tag", json::object{{"tag", tag}}};
  co_await api.call(std::move(request));
  co_return 0;
}

Task<int> template_delete(ClientOptions client, std::vector<std::string> references) {
  ApiClient api{client};
  for (const std::string& reference : references) {
    const TemplateRef ref = TemplateRef::parse(reference);
    ApiClient::Request request{"DELETE", template_path(ref.name)};
    if (reference != ref.name) request.path = co_await path_of_release(api, ref);
    if (reference != ref.name && ref.digest.empty()) request.path += "/tags/" + ref.tag;
    co_await api.open(std::move(request));
  }
  co_return 0;
}

}  // namespace space::cli
