// `space key`: the API keys that programs use.
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct KeyOptions {
  // An empty name means the managing organisation.
  std::string org;
  // The name of a new key, or the name or id of the key to revoke.
  std::string name;
  // The user that a new key acts as.
  std::string user;
  // The APIs that a new key may call. "ecw" is the E2B-compatible API.
  std::vector<std::string> surfaces{"native", "ecw"};
  bool includes_revoked = false;
};

// Returns the id of the user that a new key acts as, or null for the caller. The caller belongs
// only to the managing organisation, so in any other the owner is --user or the organisation's only
// user.
Task<json::value> owner_of_key(ApiClient& api, const KeyOptions& options, std::string org) {
  if (!options.user.empty())
    co_return json::value(co_await find_user(api, options.org, options.user));
  if (org == co_await find_org_path(api, "")) co_return nullptr;
  const json::value users = co_await api.admin("GET", org + "/users");
  if (users.as_array().size() == 1) co_return users.at(0).at("id");
  throw Error(Code::invalid_argument, "a key belongs to a user: ",
              users.as_array().empty() ? "first run `space user create`" : "name one with --user");
}

Task<int> key_list(ClientOptions client, KeyOptions options, Format format) {
  ApiClient api{client};
  const std::string org = co_await find_org_path(api, options.org);
  const std::string path =
      org + (options.includes_revoked ? "/api-keys?include_revoked=true" : "/api-keys");
  co_return print_result(co_await api.admin("GET", path), format,
                         {{"ID", "id"},
                          {"NAME", "name"},
                          {"USER", "created_by_email"},
                          {"SURFACES", "allowed_surfaces"},
                          {"LAST USED", "last_used_at"},
                          {"REVOKED", "revoked_at"}});
}

Task<int> key_create(ClientOptions client, KeyOptions options, Format format) {
  ApiClient api{client};
  const std::string org = co_await find_org_path(api, options.org);
  json::object body{{"name", options.name}, {"allowed_surfaces", to_json(options.surfaces)}};
  body["user_id"] = co_await owner_of_key(api, options, org);
  const json::value issued = co_await api.admin("POST", org + "/api-keys", body);
  print(format == Format::json ? to_text(issued) : text_at(issued, "secret"));
  co_return 0;
}

Task<int> key_revoke(ClientOptions client, KeyOptions options, Format /*format*/) {
  ApiClient api{client};
  const std::string path = co_await find_org_path(api, options.org) + "/api-keys";
  const json::value keys = co_await api.admin("GET", path);
  const json::value key = find_by_name_or_id(keys.as_array(), options.name, "key", {"name"});
  co_await api.admin("DELETE", cat(path, '/', text_at(key, "id")));
  co_return 0;
}

}  // namespace

void add_key_commands(CommandTree& tree) {
  const ClientCommands<KeyOptions> commands{
      tree, tree.add_group("key", "Manage the API keys that programs use")};
  KeyOptions& options = commands.options();

  CLI::App& list = commands.add_with_json("list", "List keys", key_list);
  add_org_setting(list, options.org);
  list.add_flag("--include-revoked", options.includes_revoked, "Those that no longer work too");

  CLI::App& create =
      commands.add_with_json("create", "Create one, and print it this once", key_create);
  add_org_setting(create, options.org);
  create.add_option("name", options.name, "A name to know it by")->required();
  create.add_option("--user", options.user, "Whose it is; yours, or the organisation's one user's");
  create
      .add_option("--surfaces", options.surfaces, "native, and ecw for E2B's API; both by default")
      ->delimiter(',')
      ->allow_extra_args(false);

  CLI::App& revoke = commands.add_with_json("revoke", "Revoke one", key_revoke);
  add_org_setting(revoke, options.org);
  revoke.add_option("key", options.name, "Its name or id")->required();

  tree.add_examples(R"(
space key create ci --org acme
space key revoke ci --org acme
)");
}

}  // namespace space::cli
