#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "api/admin/routes.hpp"
#include "model/words.hpp"

namespace space::api::admin {

namespace {

using Verb = Instruction::Verb;
using Words = std::vector<std::string>;

BaseImage parse_recipe_base(const Field& origin) {
  if (origin["from_scratch"])
    throw invalid_field(
        origin["from_scratch"].path(),
        R"(is not offered: use {"from_image": {"source": "ubuntu:24.04"}}, or from_template)");
  origin.reject_unknown_keys({"from_template", "from_image"});
  if (const Field image = origin["from_image"])
    return {BaseImage::Kind::image, registry_source(image["source"].as<std::string>())};
  return {BaseImage::Kind::release,
          TemplateRef::parse(origin["from_template"]["base"].as<std::string>()).str()};
}

App parse_app(const Field& app) {
  app.reject_unknown_keys({"name", "command", "user", "working_directory", "env", "readiness",
                           "startup_timeout_secs", "startup_policy"});
  const App defaults;
  return {app["name"].as<std::string>(),
          app["command"].as<Words>(),
          app["user"].value_or(defaults.user),
          app["working_directory"].value_or(defaults.working_directory),
          app["env"].value_or(defaults.env),
          {app["readiness"]["type"].value_or(defaults.readiness.type),
           app["readiness"]["command"].value_or(Words{})},
          app["startup_timeout_secs"].value_or(defaults.startup_timeout_secs),
          app["startup_policy"].value_or(defaults.startup_policy)};
}

// Returns a step that runs `script` as root. The entries of `lists`, such as package names, are
// passed as arguments, so that the shell never interprets them as code.
Instruction script_as_root(const std::string& script, std::initializer_list<Field> lists) {
  Instruction step{.words = {"/bin/sh", "-c", script, "sh"}, .user = "root"};
  for (const Field& list : lists)
    std::ranges::copy(list.value_or(Words{}), std::back_inserter(step.words));
  return step;
}

Instruction parse_install(const Field& install) {
  static const std::map<std::string, std::string> kScripts{
      {"apt",
       R"(apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@")"},
      {"pip", R"(PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir "$@")"},
      {"npm", R"(npm install "$@")"},
      {"npm_global", R"(npm install --global "$@")"}};
  install.reject_unknown_keys({"manager", "packages", "extra_args"});
  const auto manager = install["manager"].as<std::string>();
  if (!kScripts.contains(manager))
    throw install["manager"].wrong_shape("apt, pip, npm or npm_global");
  if (install["packages"].items().empty())
    throw invalid_field(install["packages"].path(), "must not be empty");
  Instruction step =
      script_as_root(kScripts.at(manager), {install["extra_args"], install["packages"]});
  if (manager == "npm") step.user.clear();
  return step;
}

Instruction parse_copy(const Field& copy) {
  copy.reject_unknown_keys({"inline_bytes_base64", "blob_sha256", "dest", "source_path", "mode"});
  const auto source = copy["source_path"].value_or<std::string>(".");
  Instruction step{.verb = Verb::copy,
                   .words = {literal(source), literal(copy["dest"].as<std::string>())},
                   .mode = copy["mode"].value_or(std::string{})};
  if (copy["blob_sha256"]) {
    step.upload = copy["blob_sha256"].as<std::string>();
  } else {
    step.content = copy["inline_bytes_base64"].bytes();
    const std::string name = fs::path{source}.filename();
    step.words[0] = literal(name.empty() || name == "." || name == ".." ? "file" : name);
  }
  return step;
}

Instruction parse_recipe_step(const std::string& kind, const Field& work) {
  if (kind == "copy") return parse_copy(work);
  if (kind == "package_install") return parse_install(work);
  if (kind == "playwright_install")
    return script_as_root(R"(npx --yes playwright install --with-deps "$@")", {work["browsers"]});
  Instruction step{.verb = kind == "run" ? Verb::run : kind == "env" ? Verb::env : Verb::apps};
  if (kind == "run") {
    work.reject_unknown_keys({"command", "user"});
    step.in_shell = true;
    step.words = {work["command"].as<std::string>()};
    step.user = work["user"].value_or<std::string>("root");
  } else if (kind == "env") {
    for (const auto& [name, value] : work["vars"].as<Environment>())
      step.words.insert(step.words.end(), {literal(name), literal(value)});
  } else if (kind == "set_runtime") {
    if (work["schema_version"].value_or<int64_t>(1) != 1)
      throw work["schema_version"].wrong_shape("1");
    for (const Field& app : work["apps"].items()) step.apps.push_back(parse_app(app));
  }
  return step;
}

Environment read_exported_secrets(const Field& names, bool may_export) {
  Environment secrets;
  for (const std::string& name : names.value_or(Words{})) {
    if (!may_export)
      throw Error(Code::forbidden, names.path(), " is for admins of the managing organisation");
    const std::string variable = "SPACE_BUILD_EXPORT_" + name;
    const char* value = std::getenv(variable.c_str());
    if (value == nullptr)
      throw invalid_field(names.path(), "needs ", quote(variable), " in the server's environment");
    secrets[name] = value;
  }
  return secrets;
}

}  // namespace

void parse_recipe(const Field& recipe, bool may_export, BuildRequest& request) {
  recipe.reject_unknown_keys({"metadata", "build_config", "origin", "steps"});
  if (const Field description = recipe["metadata"]["description"])
    request.description = description.as<std::string>();
  const Field size = recipe["build_config"];
  const auto in_mib = [](const Field& bytes) {
    return bytes ? std::optional{bytes.as<int64_t>() / kMiB} : std::nullopt;
  };
  request.builder = request.builder.or_else(
      {size["vcpu"].optional<int64_t>(), in_mib(size["memory_bytes"]), in_mib(size["disk_bytes"])});
  Stage& stage = request.stages.emplace_back(Stage{.base = parse_recipe_base(recipe["origin"])});
  const std::vector<Field> steps = recipe["steps"].items_if_any();
  for (const Field& field : steps) {
    field.reject_unknown_keys({"display_name", "env_refs", "run", "env", "copy", "package_install",
                               "playwright_install", "set_runtime", "clear_runtime"});
    Words kinds = field.keys();
    std::erase_if(kinds, [&](const std::string& key) {
      return key == "display_name" || key == "env_refs" || !field[key];
    });
    if (kinds.size() != 1)
      throw invalid_field(field.path(), "must do exactly one thing, such as run or copy");
    if (kinds[0] == "set_runtime" && &field != &steps.back())
      throw invalid_field(field.path(), "is set_runtime, which must be the last step");
    Instruction step = parse_recipe_step(kinds[0], field[kinds[0]]);
    step.number = std::ssize(stage.instructions) + 1;
    step.label = cat("step ", step.number, ": ",
                     field["display_name"].value_or(step.in_shell ? step.words[0] : kinds[0]));
    step.secrets = read_exported_secrets(field["env_refs"], may_export);
    stage.instructions.push_back(std::move(step));
  }
}

}  // namespace space::api::admin
