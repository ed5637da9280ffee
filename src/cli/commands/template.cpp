// `space template`. Its subcommands `import` and `build` are in template_build.cpp.
#include "model/template.hpp"

#include <algorithm>

#include "cli/client/builds.hpp"
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct TemplateOptions {
  // A template's name, or for `tag` a release: NAME:TAG or NAME@DIGEST.
  std::string name;
  // A build's id. For `status`, an empty id means the template's latest build.
  std::string job;
  std::string tag;
  // What `delete` removes: a template (NAME), a tag (NAME:TAG) or a release (NAME@DIGEST).
  std::vector<std::string> references;
  // The changes that `base-snapshot` makes. If none is given, it only shows the policy.
  std::optional<bool> ensure_base;
  std::optional<int64_t> vcpu;
  std::optional<int64_t> memory_mib;
};

// Returns the API path of the release that a tag or a digest prefix selects. Throws for a system
// template.
Task<std::string> path_of_release(ApiClient& api, TemplateRef ref) {
  ApiClient::Request request{"GET", template_path(ref.name)};
  const json::value found = co_await api.call(std::move(request));
  if (found.at("system").as_bool()) throw system_template_error(ref.name);
  for (const json::value& release : found.at("variants").as_array()) {
    if (ref.digest.empty()
            ? std::ranges::count(release.at("tags").as_array(), json::value(ref.tag)) > 0
            : text_at(release, "content_hash").starts_with(ref.digest))
      co_return "/template-releases/" + text_at(release, "id");
  }
  throw Error(Code::not_found, "there is no release ", quote(ref.str()),
              ": see `space template list`");
}

Task<int> template_list(ClientOptions client, TemplateOptions /*options*/, Format format) {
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

Task<int> template_status(ClientOptions client, TemplateOptions options, Format format) {
  ApiClient api{client};
  const std::string builds = template_path(options.name) + "/builds";
  ApiClient::Request request{"GET", options.job.empty()
                                        ? builds + "?limit=1"
                                        : cat(builds, '/', BuildId::parse(options.job))};
  json::value build = co_await api.call(std::move(request));
  if (options.job.empty() && build.at("data").as_array().empty())
    throw Error(Code::not_found, quote(options.name), " has had no build in the last 7 days");
  if (options.job.empty()) build = json::value(build.at("data").at(0));
  if (format == Format::json) {
    print(to_text(build));
    co_return 0;
  }
  build = co_await follow_build(api, build);
  std::vector<Row> rows;
  for (const char* key : {"job_id", "state", "content_hash", "error"}) {
    if (!build.at(key).is_null()) rows.push_back({key, strip_control_codes(text_at(build, key))});
  }
  print_table(rows);
  co_return build.at("error").is_null() ? 0 : 1;
}

Task<int> template_cancel(ClientOptions client, TemplateOptions options, Format /*format*/) {
  ApiClient api{client};
  json::object build{{"template_name", options.name},
                     {"job_id", BuildId::parse(options.job).str()}};
  co_await cancel_build(api, std::move(build));
  co_return 0;
}

Task<int> template_tag(ClientOptions client, TemplateOptions options, Format /*format*/) {
  ApiClient api{client};
  const std::string release = co_await path_of_release(api, TemplateRef::parse(options.name));
  ApiClient::Request request{"PUT", release + "/tag", json::object{{"tag", options.tag}}};
  co_await api.call(std::move(request));
  co_return 0;
}

Task<int> template_base_snapshot(ClientOptions client, TemplateOptions options, Format format) {
  ApiClient api{client};
  const json::object change{{"ensure_base_snapshot", to_json(options.ensure_base)},
                            {"snapshot_vcpu", to_json(options.vcpu)},
                            {"snapshot_memory_mib", to_json(options.memory_mib)}};
  const bool changes = options.ensure_base || options.vcpu || options.memory_mib;
  const json::value policy = co_await api.admin(
      changes ? "PATCH" : "GET", template_path(options.name) + "/base-snapshot-policy",
      changes ? json::value(change) : json::value());
  co_return print_result(policy, format,
                         {{"TEMPLATE", "template"},
                          {"MADE AHEAD", "ensure_base_snapshot"},
                          {"VCPU", "snapshot_vcpu"},
                          {"MEMORY MIB", "snapshot_memory_mib"}});
}

Task<int> template_delete(ClientOptions client, TemplateOptions options, Format /*format*/) {
  ApiClient api{client};
  for (const std::string& reference : options.references) {
    const TemplateRef ref = TemplateRef::parse(reference);
    ApiClient::Request request{"DELETE", template_path(ref.name)};
    if (reference != ref.name) request.path = co_await path_of_release(api, ref);
    if (reference != ref.name && ref.digest.empty()) request.path += "/tags/" + ref.tag;
    co_await api.open(std::move(request));
  }
  co_return 0;
}

}  // namespace

void add_template_commands(CommandTree& tree) {
  CLI::App* group = tree.add_group("template", "Import, build, tag and delete templates");
  const ClientCommands<TemplateOptions> commands{tree, group};
  TemplateOptions& options = commands.options();

  commands.add_with_json("list", "List templates and their releases", template_list);

  add_template_build_commands(tree, group);

  CLI::App& status = commands.add("status", "Follow a build to its end", template_status);
  status.add_option("name", options.name, "The template")->required();
  status.add_option("job", options.job, "The build; the latest by default");
  tree.add_json(status);

  CLI::App& cancel = commands.add("cancel", "Cancel a build", template_cancel);
  cancel.add_option("name", options.name, "The template")->required();
  cancel.add_option("job", options.job, "The build")->required();

  CLI::App& tag = commands.add("tag", "Move a tag to a release", template_tag);
  tag.add_option("release", options.name, "NAME:TAG or NAME@DIGEST")->required();
  tag.add_option("tag", options.tag, "The tag")->required();

  CLI::App& base = commands.add(
      "base-snapshot", "Show or set whether a booted guest is saved ahead of the first create",
      template_base_snapshot);
  base.add_option("name,--template", options.name, "The template")->required();
  base.add_option("--state", options.ensure_base, "true or false");
  base.add_option("--vcpu", options.vcpu, "Of the sandboxes that it is for");
  base.add_option("--memory-mib", options.memory_mib, "Likewise");
  tree.add_json(base);

  CLI::App& remove = commands.add("delete", "Delete templates, tags or releases", template_delete);
  remove.add_option("references", options.references, "NAME, NAME:TAG or NAME@DIGEST")->required();

  tree.add_examples(R"(
space template base-snapshot my-app --state true
space template tag my-app:latest stable
)");
}

}  // namespace space::cli
