#include "api/e2b/steps.hpp"

#include <vector>

#include "api/e2b/common.hpp"
#include "base/crypto.hpp"
#include "model/words.hpp"

namespace space::api::e2b {

namespace {

using Verb = Instruction::Verb;
using Words = std::vector<std::string>;

const Words kShell{"/bin/sh", "-c",
                   R"(command -v bash >/dev/null && exec bash -c "$0"; exec sh -c "$0")"};

// Makes the account that a USER step names, as NAME or NAME:GROUP. A number needs no account.
Instruction ensure_user_step(const std::string& user) {
  constexpr const char* kScript =
      R"(case $0 in *[!0-9]*) ;; *) exit 0 ;; esac; )"
      R"(id "$0" >/dev/null 2>&1 || useradd -m -U -s /bin/bash "$0" 2>/dev/null || adduser -D "$0")";
  return {.label = "the account of " + user,
          .words = {"/bin/sh", "-c", kScript, user.substr(0, user.find(':'))},
          .user = "root"};
}

// Makes the account "user". Its ids are above the range that useradd picks from, so the accounts
// that later steps make get the same ids as under Docker. If this fails, `ensure_user_step` makes
// the account with any free id.
Instruction default_user_step() {
  constexpr const char* kScript =
      "id user || { groupadd -g 61000 user && useradd -l -m -u 61000 -g user -s /bin/bash user; } "
      "|| adduser -D -u 61000 user || true";
  return {.label = "the default account",
          .words = {"/bin/sh", "-c", cat("exec >/dev/null 2>&1; ", kScript)},
          .user = "root"};
}

Words in_shell(const std::string& command) {
  Words argv = kShell;
  argv.push_back(command);
  return argv;
}

// Returns the build steps that set up what E2B's SDKs assume of every image: an account named
// "user", and writable /code and /usr/local folders.
std::vector<Instruction> prelude() {
  return {{.verb = Verb::workdir},
          default_user_step(),
          ensure_user_step("user"),
          {.label = "the shared folders",
           .words = in_shell("mkdir -p /code /usr/local/bin && chmod 777 /code && find /usr/local "
                             "-type d -exec chmod 777 {} +"),
           .user = "root"},
          {.verb = Verb::user, .words = {"user"}}};
}

// Returns the folder before the first wildcard of a COPY source. The client uploads only the files
// that match the pattern, so copying that whole folder copies exactly the matches.
std::string literal_prefix(const std::string& source) {
  const size_t wildcard = source.find_first_of("*?[{");
  if (wildcard == std::string::npos) return source;
  const size_t slash = source.rfind('/', wildcard);
  return slash == std::string::npos ? "." : source.substr(0, slash);
}

std::vector<Instruction> parse_step(const Field& step) {
  const std::string type = to_lower(step["type"].as<std::string>());
  Words args = step["args"].value_or(Words{});
  if (args.size() < (type == "copy" || type == "env" ? 2 : 1))
    throw invalid_field(step["args"].path(), "has too few entries");
  if (type == "env") {
    for (std::string& word : args) word = literal(word, "$");
    // E2B's SDKs send a Dockerfile's ARG as an ENV step too, and users put secrets in both. So only
    // later build steps and the template's apps get the variables, and a sandbox's commands do not.
    return {{.verb = Verb::build_env, .words = args}};
  }
  args.resize(4);
  if (type == "run") return {{.words = in_shell(args[0]), .user = args[1]}};
  if (type == "workdir") return {{.verb = Verb::workdir, .words = {literal(args[0])}}};
  if (type == "user")
    return {ensure_user_step(args[0]), {.verb = Verb::user, .words = {literal(args[0])}}};
  if (type != "copy") throw step["type"].wrong_shape("RUN, COPY, ENV, WORKDIR or USER");
  return {{.verb = Verb::copy,
           .words = {literal(literal_prefix(args[0])), literal(args[1])},
           .user = literal(args[2]),
           .mode = args[3],
           .copies_as_user = true,
           .upload = upload_name(step["filesHash"].as<std::string>())}};
}

Stage parse_base(const Field& body) {
  const auto image = body["fromImage"].value_or<std::string>("e2bdev/base");
  if (body["fromTemplate"])
    return {.base = {BaseImage::Kind::release,
                     parse_reference(body["fromTemplate"].as<std::string>()).str()}};
  if (image == "e2bdev/base" || image == "e2bdev/base:latest")
    return {.base = {BaseImage::Kind::release, "base"}};
  return {.base = {BaseImage::Kind::image, registry_source(image)}, .instructions = prelude()};
}

RegistryLogin parse_login(const Field& login) {
  const auto type = login["type"].as<std::string>();
  if (type == "gcp") return {"_json_key", login["serviceAccountJson"].as<std::string>()};
  if (type != "registry")
    throw invalid_field(login["type"].path(), quote(type),
                        " is not supported by this server: give a user name and a password");
  return {login["username"].as<std::string>(), login["password"].as<std::string>()};
}

}  // namespace

std::string upload_name(std::string_view files_hash) {
  return to_hex(hmac_sha256("e2b", files_hash));
}

void parse_steps(const Field& body, BuildRequest& request) {
  Stage& stage = request.stages.emplace_back(parse_base(body));
  request.force = body["force"].value_or(false);
  if (body["fromImageRegistry"]) request.login = parse_login(body["fromImageRegistry"]);
  for (int64_t number = 1; const Field& step : body["steps"].items_if_any()) {
    for (Instruction& instruction : parse_step(step)) {
      instruction.number = number;
      instruction.label = cat("step ", number, ": ", step["type"].as<std::string>(), ' ',
                              join(step["args"].as<Words>(), " "));
      instruction.force = step["force"].value_or(false);
      stage.instructions.push_back(std::move(instruction));
    }
    ++number;
  }
  const auto start = body["startCmd"].value_or(std::string{});
  const auto ready = body["readyCmd"].value_or(std::string{});
  if (start.empty() && ready.empty()) return;
  App app{.name = "start",
          .command = in_shell(start.empty() ? "true" : start),
          .startup_timeout_secs = 600,
          .startup_policy = "required"};
  if (!ready.empty()) app.readiness = {"exec", in_shell(ready)};
  stage.instructions.push_back({.verb = Verb::apps, .apps = {app}});
}

}  // namespace space::api::e2b
