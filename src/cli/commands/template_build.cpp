// `space template import` and `space template build`, the two subcommands that make a release.
#include <algorithm>

#include "cli/client/build_secrets.hpp"
#include "cli/client/builds.hpp"
#include "cli/client/docker_config.hpp"
#include "cli/client/network_policy.hpp"
#include "cli/client/upload.hpp"
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/input.hpp"
#include "model/network_policy.hpp"
#include "model/recipe.hpp"
#include "model/template.hpp"

namespace space::cli {
namespace {

// The options of `template import` and `template build`.
struct BuildOptions {
  // The template to publish to, as NAME or NAME:TAG.
  std::string name;
  // The image to import, or the folder that is the build's context.
  std::string source;
  // A file that lists images to import, in place of `name` and `source`.
  std::string list;
  size_t parallel = 4;
  // A Dockerfile, or a JSON recipe.
  std::string file;
  std::string target;
  // The values of --build-arg, each of the form NAME=VALUE.
  std::vector<std::string> arguments;
  // The values of --secret.
  std::vector<std::string> secrets;
  std::vector<std::string> tags;
  std::string username;
  std::string registry;
  bool force = false;
  bool pull = false;
  bool start = false;
  bool in_background = false;
  bool offline = false;
  std::optional<int64_t> builder_memory_mib;
  // The template's default size, and the hosts that the build's steps may reach.
  SandboxOptions sandbox;
};

// Returns the fields of the request that imports and builds have in common.
Task<json::object> build_request_body(ApiClient& api, const BuildOptions& options) {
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

// Waits for the build unless --async was given, and prints its result.
Task<int> finish_build(ApiClient& api, json::value build, const BuildOptions& options,
                       Format format) {
  if (!options.in_background) build = co_await follow_or_cancel_build(api, build);
  if (format == Format::json) print(to_text(build));
  if (!build.at("error").is_null()) throw build_error(build);
  if (format == Format::text)
    print(options.in_background
              ? text_at(build, "job_id")
              : cat(text_at(build, "template_name"), '@', text_at(build, "content_hash")));
  co_return 0;
}

struct ImportItem {
  std::string name;
  std::string source;
};

// Reads the file of --list. Each line is SOURCE or NAME SOURCE, and "#" starts a comment.
std::vector<ImportItem> read_import_list(const std::string& file) {
  std::string text = read_text_file(file == "-" ? "/dev/stdin" : file);
  std::ranges::replace(text, '\t', ' ');
  std::ranges::replace(text, '\r', '\n');
  std::vector<ImportItem> list;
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

Task<> import_one(
    ApiClient& api, DockerConfig& docker, ImportItem item, json::object body,
    std::vector<std::string> tags,
    const std::function<void(const ImportItem&, std::optional<std::string>)>& report) {
  try {
    const std::string source = co_await prepare_import_source(api, item.source);
    body["import"] = source;
    docker.add_logins({source}, body);
    json::value build = co_await submit_build(api, item.name, tags, body);
    build = co_await follow_build(api, build, BuildLog::hidden);
    report(item, from_json<std::optional<std::string>>(build.at("error")));
  } catch (const Error& error) {
    report(item, error.what());
  }
}

// Imports every image in --list. The server skips images that it already has, so running the
// command again fetches only those that failed.
Task<int> import_list(ApiClient& api, const BuildOptions& options, json::object body) {
  const std::vector<ImportItem> list = read_import_list(options.list);
  body["pull"] = options.pull;
  size_t done = 0;
  size_t failed = 0;
  const std::function<void(const ImportItem&, std::optional<std::string>)> report =
      [&](const ImportItem& item, const std::optional<std::string>& error) {
        print_diagnostic('[', ++done, '/', list.size(), "] ", strip_control_codes(item.source),
                         error ? ": " + strip_control_codes(*error) : "");
        if (error) {
          ++failed;
        } else {
          print(item.name, ' ', item.source);
        }
      };
  DockerConfig docker;
  TaskGroup imports{co_await boost::asio::this_coro::executor};
  for (const ImportItem& item : list) {
    co_await imports.until_below(options.parallel);
    imports.spawn("import", import_one(api, docker, item, body, options.tags, report));
  }
  co_await finally(imports.until_below(1), imports.stop());
  if (failed > 0)
    throw Error(Code::failed_precondition, failed, " of ", list.size(),
                " failed: run this again to try only those");
  co_return 0;
}

std::optional<fs::path> dockerfile_in(const fs::path& folder) {
  for (const char* name : {"Dockerfile", "dockerfile", "DOCKERFILE", "Containerfile"}) {
    if (fs::exists(folder / name)) return folder / name;
  }
  return std::nullopt;
}

fs::path find_dockerfile(const fs::path& folder) {
  if (!fs::is_directory(folder))
    throw Error(Code::invalid_argument, folder,
                " is not a folder: name a file to build with --file");
  if (const auto file = dockerfile_in(folder)) return *file;
  throw Error(Code::not_found, "there is no Dockerfile in ", folder, ": name one with --file");
}

// What a Dockerfile reads from outside itself.
struct DockerfileInputs {
  bool uses_context = false;
  std::vector<std::string> images;
};

DockerfileInputs inputs_of(const std::vector<Stage>& stages) {
  DockerfileInputs inputs;
  const auto add_image = [&](const std::optional<BaseImage>& base) {
    if (base && base->kind == BaseImage::Kind::image) inputs.images.push_back(base->name);
  };
  for (const Stage& stage : stages) {
    add_image(stage.base);
    for (const Instruction& step : stage.instructions) {
      inputs.uses_context |= !step.upload.empty();
      add_image(step.from);
      for (const RunMount& mount : step.mounts) add_image(mount.from);
    }
  }
  return inputs;
}

Task<int> template_import(ClientOptions client, BuildOptions options, Format format) {
  if (options.list.empty() ? options.source.empty() : !options.name.empty())
    throw Error(Code::invalid_argument, "give NAME and SOURCE, or else --list FILE");
  ApiClient api{client};
  json::object body = co_await build_request_body(api, options);
  if (!options.list.empty()) co_return co_await import_list(api, options, std::move(body));
  const std::string source = co_await prepare_import_source(api, options.source);
  body["import"] = source;
  DockerConfig{}.add_logins({source}, body);
  json::value build = co_await submit_build(api, options.name, options.tags, std::move(body));
  co_return co_await finish_build(api, std::move(build), options, format);
}

Task<int> template_build(ClientOptions client, BuildOptions options, Format format) {
  ApiClient api{client};
  // An organisation may have its own template of some system templates' names. A Dockerfile in the
  // current folder shows that it means that.
  if (options.source.empty() && options.file.empty() && system_template_name(options.name) &&
      (is_reserved_template_name(options.name) || !dockerfile_in("."))) {
    const json::object body{{"force", options.force}};
    json::value build =
        co_await api.admin("POST", cat("/system-templates/", options.name, "/builds"), body);
    co_return co_await finish_build(api, std::move(build), options, format);
  }
  const fs::path folder = options.source.empty() ? "." : options.source;
  const fs::path file = options.file.empty() ? find_dockerfile(folder) : fs::path{options.file};
  const std::string text = read_file(file);
  json::object body = co_await build_request_body(api, options);
  if (to_lower(file.extension().native()) == ".json") {
    body["recipe"] = parse_json(without_bom(text), file.native());
    if (const Field image = Field{body["recipe"], "recipe"}["origin"]["from_image"])
      DockerConfig{}.add_logins({registry_source(image["source"].as<std::string>())}, body);
  } else {
    const json::object arguments = parse_assignments(options.arguments, "--build-arg");
    body.insert({{"dockerfile", text}, {"build_args", arguments}, {"target", options.target}});
    if (!options.secrets.empty()) body["secrets_base64"] = read_build_secrets(options.secrets);
    // The server parses the Dockerfile too. Parsing it here shows what has to be sent with it.
    const DockerfileInputs inputs = inputs_of(
        parse_dockerfile(text, from_json<Environment>(arguments), options.target, "context"));
    DockerConfig{}.add_logins(inputs.images, body);
    if (inputs.uses_context) body["context_sha256"] = co_await upload_context(api, folder, file);
  }
  json::value build = co_await submit_build(api, options.name, options.tags, std::move(body));
  co_return co_await finish_build(api, std::move(build), options, format);
}

void add_release_settings(CLI::App& command, BuildOptions& options) {
  repeatable_setting(command, "--publish-tag", options.tags,
                     "A tag to move to it; latest by default");
  setting(command, "--username", options.username,
          "For the registry, with the password on standard input");
  setting(command, "--registry", options.registry,
          "The host that the login is for; that of the first image by default");
  switch_setting(command, "--start", options.start,
                 "Start its ENTRYPOINT and CMD with every sandbox");
  switch_setting(command, "--force", options.force, "Take nothing from the cache");
  switch_setting(command, "--pull", options.pull,
                 "Fetch images again, even if they have been before");
  switch_setting(command, "--async", options.in_background,
                 "Print the build's id, and do not wait");
  add_size_settings(command, options.sandbox);
}

}  // namespace

void add_template_build_commands(CommandTree& tree, CLI::App* group) {
  const ClientCommands<BuildOptions> commands{tree, group};
  BuildOptions& options = commands.options();

  CLI::App& import = commands.add("import", "Make a template of an image", template_import);
  import.add_option("name", options.name, "NAME or NAME:TAG");
  import.add_option("source", options.source,
                    "docker://IMAGE, oci-archive:FILE or docker-archive:FILE");
  import.add_option("--list", options.list, "A file with SOURCE or NAME SOURCE on each line");
  setting(import, "--parallel", options.parallel, "How many of a list at once")
      ->check(CLI::Range(1, 64));
  add_release_settings(import, options);
  tree.add_json(import);

  CLI::App& build =
      commands.add("build", "Build a template from a Dockerfile or a recipe, or a system template",
                   template_build);
  build.add_option("name", options.name, "NAME or NAME:TAG")->required();
  build.add_option("folder", options.source, "What COPY takes from; the present folder by default");
  build.add_option("-f,--file", options.file, "The Dockerfile, or a recipe that ends in .json");
  setting(build, "--target", options.target, "The stage to stop at");
  repeatable_setting(build, "--build-arg", options.arguments, "NAME=VALUE");
  repeatable_setting(build, "--secret", options.secrets,
                     "For RUN --mount=type=secret: id=ID,src=FILE or id=ID,env=VARIABLE");
  setting(build, "--build-memory-mib", options.builder_memory_mib,
          "The memory of the guests that run the steps");
  switch_setting(build, "--offline", options.offline, "Let the steps reach nothing");
  add_network_settings(build, options.sandbox);
  add_release_settings(build, options);
  tree.add_json(build);

  tree.add_examples(R"(
space template import python docker://python:3.13
space template build my-app ./my-app --allow pip
space template build code-runtime
)");
}

}  // namespace space::cli
