#include "cli/client/docker_config.hpp"

#include <sys/wait.h>

#include <set>

#include "base/crypto.hpp"
#include "base/field.hpp"
#include "base/subprocess.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/input.hpp"
#include "model/identity_token.hpp"

namespace space::cli {

namespace {

// The name under which Docker stores the login of Docker Hub.
constexpr const char* kDockerHubKey = "https://index.docker.io/v1/";

fs::path docker_config_file() {
  const char* folder = std::getenv("DOCKER_CONFIG");
  if (folder != nullptr && *folder != '\0') return fs::path{folder} / "config.json";
  const char* home = std::getenv("HOME");
  return home == nullptr ? fs::path{} : fs::path{home} / ".docker/config.json";
}

// Returns the registry that a key of the file stands for. A key is a host, or a URL.
std::string registry_of_key(std::string_view key) {
  if (const size_t scheme = key.find("://"); scheme != std::string_view::npos)
    key.remove_prefix(scheme + 3);
  const std::string host = to_lower(key.substr(0, key.find('/')));
  return host == "index.docker.io" || host == "registry-1.docker.io" ? "docker.io" : host;
}

std::optional<std::string> key_for(const Field& table, const std::string& registry) {
  if (!table) return std::nullopt;
  if (table[registry]) return registry;
  for (const std::string& key : table.keys()) {
    if (registry_of_key(key) == registry_of_key(registry)) return key;
  }
  return std::nullopt;
}

// Runs `docker-credential-NAME get`, which reads a server's name and prints its login as JSON.
std::optional<RegistryLogin> ask_credential_helper(const std::string& name,
                                                   const std::string& server) {
  const std::string program = "docker-credential-" + name;
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  write_all(input.write.get(), server);
  input.write = Fd{};
  SpawnOptions options{.argv = {program, "get"},
                       .cwd = ".",
                       .fds = {input.read.get(), output.write.get(), STDERR_FILENO}};
  for (char** variable = environ; *variable != nullptr; ++variable)
    options.env.emplace_back(*variable);
  const pid_t pid = spawn(options);
  output.write = Fd{};
  const std::string answer = read_file(path_of(output.read));
  int status = 0;
  ::waitpid(pid, &status, 0);
  if (status != 0 && answer.find("credentials not found") != std::string::npos) return std::nullopt;
  if (status != 0)
    throw Error(Code::failed_precondition, program, " failed: ", quote(trim(answer)));
  const json::value login = parse_json(answer, "the answer of " + program);
  const auto secret = Field{login}["Secret"].value_or(std::string{});
  if (secret.empty()) return std::nullopt;
  return RegistryLogin{Field{login}["Username"].as<std::string>(), secret};
}

std::optional<RegistryLogin> parse_auth_entry(const Field& entry) {
  RegistryLogin login{entry["username"].value_or(std::string{}),
                      entry["password"].value_or(std::string{})};
  if (const std::string pair = entry["auth"] ? entry["auth"].bytes() : ""; !pair.empty()) {
    const size_t colon = pair.find(':');
    if (colon == std::string::npos) throw entry["auth"].wrong_shape("USER:PASSWORD in base64");
    login = {pair.substr(0, colon), pair.substr(colon + 1)};
  }
  if (const auto token = entry["identitytoken"].value_or(std::string{}); !token.empty())
    login = {kIdentityTokenUser, token};
  return login.password.empty() ? std::nullopt : std::optional{login};
}

std::optional<RegistryLogin> find_docker_login(const fs::path& file, const std::string& registry) {
  const std::string text = fs::exists(file) ? read_text_file(file) : "";
  if (trim(text).empty()) return std::nullopt;
  const json::value document = parse_json(text, "it");
  const Field config{document};
  const auto stored_as = key_for(config["auths"], registry);
  const auto own_helper = key_for(config["credHelpers"], registry);
  const Field helper = own_helper ? config["credHelpers"][*own_helper] : config["credsStore"];
  if (const auto name = helper.value_or(std::string{}); !name.empty()) {
    const bool is_hub = registry_of_key(registry) == "docker.io";
    if (auto login = ask_credential_helper(name, is_hub ? kDockerHubKey : registry)) return login;
  }
  return stored_as ? parse_auth_entry(config["auths"][*stored_as]) : std::nullopt;
}

}  // namespace

void DockerConfig::add_logins(const std::vector<std::string>& sources, json::object& body) {
  if (body.contains("login")) return;
  std::set<std::string> registries;
  for (const std::string& source : sources) {
    if (source.starts_with("docker://")) registries.insert(registry_of(source));
  }
  std::vector<RegistryLogin> logins;
  for (const std::string& registry : registries) {
    const auto [entry, is_new] = known_.try_emplace(registry);
    std::optional<RegistryLogin>& login = entry->second;
    try {
      if (is_new) login = find_docker_login(docker_config_file(), registry);
    } catch (const std::exception&) {
      print_diagnostic("going on without a login for ", registry, " from ", docker_config_file(),
                       ": ", strip_control_codes(Error::from().what()));
    }
    if (login) logins.push_back({login->username, login->password, registry});
  }
  if (!logins.empty()) body["logins"] = to_json(logins);
}

}  // namespace space::cli
