#include <algorithm>
#include <csignal>
#include <functional>
#include <optional>
#include <vector>

#include "base/signals.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/client/network_policy.hpp"
#include "cli/images.hpp"
#include "cli/framework/input.hpp"
#include "model/network_policy.hpp"
#include "model/template.hpp"

namespace space::cli {

namespace {

Error failure_of(const json::value& build) {
  return Error(Code::failed_precondition, printable(text_at(build, "error")));
}

// What imports and builds have in common.
Task<json::object> request_body(ApiClient& api, const BuildOptions& options) {
  const SandboxOptions& sandbox = options.sandbox;
  json::object body{
      {"force", options.force},
      {"start", options.start},
      {"resources", to_json(Resources{sandbox.vcpu, sandbox.memory_mib, sandbox.disk_mib})},
      {"build_resources", to_json(Resources{.memory_mib = options.builder_memory_mib})}};
  if (options.pull) body["pull"] = true;
  const json::value policy = co_await network_policy(api, sandbox);
  body["network_policy"] = options.offline ? NetworkPolicy{}.document() : policy;
  if (!options.username.empty())
    body["login"] = {{"username", options.username},
                     {"password", trim(without_bom(read_secret()))},
                     {"registry", options.registry}};
  co_return body;
}

Task<json::value> submit(ApiClient& api, const std::string& name, std::vector<std::string> tags,
                         json::object body) {
  const TemplateRef ref = TemplateRef::parse(name);
  if (!ref.digest.empty())
    throw Error(Code::invalid_argument,
                "a new release is named NAME or NAME:TAG, and not by a digest");
  if (tags.empty() || name != ref.name) tags.push_back(ref.tag);
  body["publish_tags"] = to_json(tags);
  return api.call({"POST", template_path(ref.name) + "/builds", std::move(body)});
}

Task<> cancel_job(ApiClient& api, json::value build) {
  ApiClient::Request request{"POST", cat(template_path(text_at(build, "template_name")), "/builds/",
                                         text_at(build, "job_id"), ":cancel")};
  co_await api.call(std::move(request));
}

// Ctrl-C cancels it.
Task<json::value> see_through(ApiClient& api, json::value build) {
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  std::optional<json::value> ended;
  co_await on_failure(interruptible(signals, store_result(follow_build(api, build), ended)),
                      cancel_job(api, build));
  co_return std::move(*ended);
}

Task<int> conclude(ApiClient& api, json::value build, const BuildOptions& options, Format format) {
  if (!options.in_background) build = co_await see_through(api, build);
  if (format == Format::json) print(to_text(build));
  if (!build.at("error").is_null()) throw failure_of(build);
  if (format == Format::text)
    print(options.in_background
              ? text_at(build, "job_id")
              : cat(text_at(build, "template_name"), '@', text_at(build, "content_hash")));
  co_return 0;
}

Task<std::string> importable(ApiClient& api, std::string source) {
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

struct Wanted {
  std::string name;
  std::string source;
};

// Each line is SOURCE, or NAME SOURCE.
std::vector<Wanted> read_list(const std::string& file) {
  std::string text = read_text_file(file == "-" ? "/dev/stdin" : file);
  std::ranges::replace(text, '\t', ' ');
  std::ranges::replace(text, '\r', '\n');
  std::vector<Wanted> list;
  for (const std::string_view line : split(text, '\n')) {
    const auto words = split(line.substr(0, line.find('#')), ' ');
    if (words.size() > 2)
      throw Error(Code::invalid_argument, file, " has the line ", quote(line),
                  ", which is not SOURCE or NAME SOURCE");
    if (words.empty()) continue;
    const bool is_archive = words.back().find("-archive:") != std::string::npos;
    list.push_back({words.size() == 2 ? std::string{words[0]}
                                      : template_name_for(is_archive ? std::string{words[0]}
                                                                     : registry_source(words[0])),
                    std::string{words.back()}});
  }
  return list;
}

Task<> import_one(ApiClient& api, Wanted wanted, json::object body, std::vector<std::string> tags,
                  const std::function<void(const Wanted&, std::optional<std::string>)>& report) {
  try {
    body["import"] = co_await importable(api, wanted.source);
    json::value build = co_await submit(api, wanted.name, tags, body);
    build = co_await follow_build(api, build, true);
    report(wanted, from_json<std::optional<std::string>>(build.at("error")));
  } catch (const Error& error) {
    report(wanted, error.what());
  }
}

// The server knows what it has imported, so a second run only fetches what the first did not.
Task<int> import_list(ApiClient& api, const BuildOptions& options, json::object body) {
  const std::vector<Wanted> list = read_list(options.list);
  body["pull"] = options.pull;
  size_t done = 0;
  size_t failed = 0;
  const std::function<void(const Wanted&, std::optional<std::string>)> report =
      [&](const Wanted& wanted, const std::optional<std::string>& error) {
        complain('[', ++done, '/', list.size(), "] ", printable(wanted.source),
                 error ? ": " + printable(*error) : "");
        error ? (void)++failed : print(wanted.name, ' ', wanted.source);
      };
  TaskGroup imports{co_await boost::asio::this_coro::executor};
  for (const Wanted& wanted : list) {
    co_await imports.until_below(options.parallel);
    imports.spawn("import", import_one(api, wanted, body, options.tags, report));
  }
  co_await finally(imports.until_below(1), imports.stop());
  if (failed > 0)
    throw Error(Code::failed_precondition, failed, " of ", list.size(),
                " failed: run this again to try only those");
  co_return 0;
}

fs::path find_dockerfile(const fs::path& folder) {
  if (!fs::is_directory(folder))
    throw Error(Code::invalid_argument, folder,
                " is not a folder: name a file to build with --file");
  for (const char* name : {"Dockerfile", "dockerfile", "DOCKERFILE", "Containerfile"}) {
    if (fs::exists(folder / name)) return folder / name;
  }
  throw Error(Code::not_found, "there is no Dockerfile in ", folder, ": name one with --file");
}

}  // namespace

Task<std::string> template_for_image(ApiClient& api, std::string image) {
  const std::string source = co_await importable(api, image);
  const std::string name = template_name_for(source);
  try {
    ApiClient::Request look{"GET", template_path(name)};
    co_await api.call(std::move(look));
    co_return name;
  } catch (const Error& error) {
    if (error.code() != Code::not_found) throw;
  }
  json::object body{{"import", source}, {"pull", false}};
  json::value build = co_await submit(api, name, {}, std::move(body));
  build = co_await see_through(api, build);
  if (!build.at("error").is_null()) throw failure_of(build);
  co_return name;
}

Task<int> template_import(ClientOptions client, BuildOptions options, Format format) {
  if (options.list.empty() ? options.source.empty() : !options.name.empty())
    throw Error(Code::invalid_argument, "give NAME and SOURCE, or else --list FILE");
  ApiClient api{client};
  json::object body = co_await request_body(api, options);
  if (!options.list.empty()) co_return co_await import_list(api, options, std::move(body));
  body["import"] = co_await importable(api, options.source);
  json::value build = co_await submit(api, options.name, options.tags, std::move(body));
  co_return co_await conclude(api, std::move(build), options, format);
}

Task<int> template_build(ClientOptions client, BuildOptions options, Format format) {
  ApiClient api{client};
  if (options.source.empty() && options.file.empty() && system_template_name(options.name)) {
    const json::object body{{"force", options.force}};
    json::value build =
        co_await api.admin("POST", cat("/system-templates/", options.name, "/builds"), body);
    co_return co_await conclude(api, std::move(build), options, format);
  }
  const fs::path folder = options.source.empty() ? "." : options.source;
  const fs::path file = options.file.empty() ? find_dockerfile(folder) : fs::path{options.file};
  const std::string text = read_file(file);
  json::object body = co_await request_body(api, options);
  if (to_lower(file.extension().native()) == ".json") {
    body["recipe"] = parse_json(without_bom(text), file.native());
  } else {
    const json::object arguments = variables_from(options.arguments, "--build-arg");
    body.insert({{"dockerfile", text}, {"build_args", arguments}, {"target", options.target}});
    // Reading it here too spares sending a context in vain.
    bool needs_context = false;
    for (const Stage& stage :
         parse_dockerfile(text, from_json<Environment>(arguments), options.target, "context"))
      needs_context |= std::ranges::any_of(stage.instructions, [](const Instruction& step) {
        return !step.upload.empty() && !step.from;
      });
    if (needs_context) body["context_sha256"] = co_await upload_context(api, folder, file);
  }
  json::value build = co_await submit(api, options.name, options.tags, std::move(body));
  co_return co_await conclude(api, std::move(build), options, format);
}

Task<int> template_cancel(ClientOptions client, std::string name, std::string job) {
  ApiClient api{client};
  json::object build{{"template_name", name}, {"job_id", BuildId::parse(job).str()}};
  co_await cancel_job(api, std::move(build));
  co_return 0;
}

}  // namespace space::cli
