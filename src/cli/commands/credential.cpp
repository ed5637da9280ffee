// `space credential`: secrets that the egress gateway adds to a sandbox's requests.
#include "cli/client/mirrors.hpp"
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/input.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct CredentialOptions {
  std::string name;
  std::string preset;
  std::vector<std::string> hosts;
  std::string header;
  std::string scheme;
  std::string username;
  std::string file;
};

// Fills in the hosts, scheme and username that the user left out, from --preset.
void apply_preset(CredentialOptions& options) {
  const std::map<std::string, CredentialOptions> presets{
      {"",
       {.scheme = options.header.empty() || to_lower(options.header) == "authorization" ? "bearer"
                                                                                        : "raw"}},
      {"git", {.scheme = "basic", .username = "git"}},
      {"github",
       {.hosts = {"github.com", "api.github.com"},
        .scheme = "basic",
        .username = "x-access-token"}},
      {"npm", {.scheme = "bearer"}},
      {"pip", {.scheme = "basic", .username = "__token__"}}};
  const auto found = presets.find(to_lower(options.preset));
  if (found == presets.end())
    throw Error(Code::invalid_argument, "--preset takes github, git, npm or pip, not ",
                quote(options.preset));
  const CredentialOptions& preset = found->second;
  if (options.scheme.empty()) options.scheme = options.username.empty() ? preset.scheme : "basic";
  if (options.username.empty()) options.username = preset.username;
  if (options.hosts.empty()) options.hosts = found->first == "npm" ? npm_hosts() : preset.hosts;
  if (options.hosts.empty())
    throw Error(Code::invalid_argument,
                "say where the credential may be sent, with --host or --preset github");
}

Task<std::string> path_of_credential(ApiClient& api, std::string name) {
  const json::value credential = co_await find_credential(api, std::move(name));
  co_return "/credential-references/" + text_at(credential, "credential_reference_id");
}

Task<int> credential_add(ClientOptions client, CredentialOptions options, Format /*format*/) {
  apply_preset(options);
  ApiClient api{client};
  const bool is_file = !options.file.empty();
  json::object body{{"provider", is_file ? "file" : "inline"},
                    {"request_id", new_uuid()},
                    {"name", options.name},
                    {"hosts", to_json(options.hosts)},
                    {"scheme", to_lower(options.scheme)},
                    {"username", options.username}};
  body[is_file ? "file" : "secret"] = is_file ? options.file : read_secret();
  if (!options.header.empty()) body["header_name"] = options.header;
  ApiClient::Request request{"POST", "/credential-references", std::move(body)};
  const json::value created = co_await api.call(std::move(request));
  print(text_at(created, "credential_reference_id"));
  co_return 0;
}

Task<int> credential_rotate(ClientOptions client, CredentialOptions options, Format /*format*/) {
  ApiClient api{client};
  const std::string path = co_await path_of_credential(api, options.name);
  ApiClient::Request request{"POST", path + ":rotate", json::object{{"secret", read_secret()}}};
  co_await api.call(std::move(request));
  co_return 0;
}

Task<int> credential_delete(ClientOptions client, CredentialOptions options, Format /*format*/) {
  ApiClient api{client};
  ApiClient::Request request{"DELETE"};
  request.path = co_await path_of_credential(api, options.name);
  co_await api.open(std::move(request));
  co_return 0;
}

Task<int> credential_list(ClientOptions client, CredentialOptions /*options*/, Format format) {
  ApiClient api{client};
  const json::array credentials = co_await api.list("/credential-references");
  co_return print_result(credentials, format,
                         {{"ID", "credential_reference_id"},
                          {"NAME", "name"},
                          {"PROVIDER", "provider"},
                          {"SCHEME", "scheme"},
                          {"HOSTS", "hosts"}});
}

}  // namespace

void add_credential_commands(CommandTree& tree) {
  const ClientCommands<CredentialOptions> commands{
      tree, tree.add_group("credential", "Keep secrets that sandboxes can use and never see")};
  CredentialOptions& options = commands.options();
  const auto add_name = [&options](CLI::App& command) {
    command.add_option("name", options.name, "The credential's name")->required();
  };

  CLI::App& add = commands.add("add", "Store the secret on standard input", credential_add);
  add_name(add);
  setting(add, "--preset", options.preset, "github, npm, or with --host also git or pip");
  repeatable_setting(add, "--host", options.hosts, "Where it may be sent");
  setting(add, "--header", options.header, "The header that carries it; Authorization by default");
  setting(add, "--scheme", options.scheme,
          "bearer, basic or raw; bearer by default for Authorization, else raw");
  setting(add, "--username", options.username, "For basic");
  setting(add, "--file", options.file,
          "Read it from this file in the server's --credentials-dir instead");

  add_name(
      commands.add("rotate", "Replace the secret with that on standard input", credential_rotate));
  add_name(commands.add("delete", "Delete a credential that no sandbox uses", credential_delete));
  commands.add_with_json("list", "List credentials", credential_list);

  tree.add_examples(R"(
space credential add github --preset github < token.txt
space credential rotate github < new-token.txt
)");
}

}  // namespace space::cli
