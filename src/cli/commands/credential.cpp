#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/client/network_policy.hpp"
#include "cli/framework/input.hpp"
#include "cli/client/mirrors.hpp"
#include "cli/client/lookup.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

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

}  // namespace

Task<json::value> find_credential(ApiClient& api, std::string name) {
  const json::array credentials = co_await api.list("/credential-references");
  co_return pick(credentials, name, "credential", {"name"}, "credential_reference_id");
}

Task<int> credential_add(ClientOptions client, CredentialOptions options) {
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

Task<int> credential_list(ClientOptions client, Format format) {
  ApiClient api{client};
  const json::array credentials = co_await api.list("/credential-references");
  co_return show(credentials, format,
                 {{"ID", "credential_reference_id"},
                  {"NAME", "name"},
                  {"PROVIDER", "provider"},
                  {"SCHEME", "scheme"},
                  {"HOSTS", "hosts"}});
}

Task<int> credential_rotate(ClientOptions client, std::string name) {
  ApiClient api{client};
  const std::string path = co_await path_of_credential(api, name);
  ApiClient::Request request{"POST", path + ":rotate", json::object{{"secret", read_secret()}}};
  co_await api.call(std::move(request));
  co_return 0;
}

Task<int> credential_delete(ClientOptions client, std::string name) {
  ApiClient api{client};
  ApiClient::Request request{"DELETE"};
  request.path = co_await path_of_credential(api, name);
  co_await api.open(std::move(request));
  co_return 0;
}

}  // namespace space::cli
