// `space user`: the people who can log in to an organisation.
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/input.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct UserOptions {
  // An empty name means the managing organisation.
  std::string org;
  // An email address, or the id of an existing user.
  std::string user;
  // The display name of a new user.
  std::string name;
  std::string role = "member";
};

int show_users(const json::value& users, Format format) {
  return print_result(
      users, format,
      {{"ID", "id"}, {"EMAIL", "email"}, {"ROLE", "role"}, {"NAME", "display_name"}});
}

Task<int> user_list(ClientOptions client, UserOptions options, Format format) {
  ApiClient api{client};
  const std::string org = co_await find_org_path(api, options.org);
  co_return show_users(co_await api.admin("GET", org + "/users"), format);
}

Task<int> user_create(ClientOptions client, UserOptions options, Format format) {
  ApiClient api{client};
  const std::string org = co_await find_org_path(api, options.org);
  const json::object body{{"email", options.user},
                          {"password", read_password()},
                          {"display_name", options.name},
                          {"role", options.role}};
  co_return show_users(co_await api.admin("POST", org + "/users", body), format);
}

Task<int> user_set_role(ClientOptions client, UserOptions options, Format format) {
  ApiClient api{client};
  const std::string user = co_await find_user(api, options.org, options.user);
  const json::object body{{"role", options.role}};
  co_return show_users(co_await api.admin("PUT", cat("/users/", user, "/role"), body), format);
}

Task<int> user_set_password(ClientOptions client, UserOptions options, Format format) {
  ApiClient api{client};
  const std::string user = co_await find_user(api, options.org, options.user);
  const json::object body{{"password", read_password()}};
  co_return show_users(co_await api.admin("PATCH", "/users/" + user, body), format);
}

Task<int> user_delete(ClientOptions client, UserOptions options, Format /*format*/) {
  ApiClient api{client};
  const std::string user = co_await find_user(api, options.org, options.user);
  co_await api.admin("DELETE", "/users/" + user);
  co_return 0;
}

}  // namespace

void add_user_commands(CommandTree& tree) {
  const ClientCommands<UserOptions> commands{
      tree, tree.add_group("user", "Manage the people who can log in")};
  UserOptions& options = commands.options();
  const CLI::IsMember roles{{"member", "organization_admin"}};
  const auto add_for_user = [&](const char* name, const char* help, auto handler) -> CLI::App& {
    CLI::App& command = commands.add_with_json(name, help, handler);
    add_org_setting(command, options.org);
    command.add_option("email", options.user, "The user")->required();
    return command;
  };

  add_org_setting(commands.add_with_json("list", "List users", user_list), options.org);

  CLI::App& create =
      add_for_user("create", "Create one, with the password on standard input", user_create);
  create.add_option("--name", options.name, "The name to show");
  create.add_option("--role", options.role)->capture_default_str()->check(roles);

  CLI::App& set_role = add_for_user("set-role", "Change a role", user_set_role);
  set_role.add_option("role", options.role)->required()->check(roles);

  add_for_user("set-password", "Take a new password from standard input, and end their logins",
               user_set_password);
  add_for_user("delete", "Delete one, with their keys and logins", user_delete);

  tree.add_examples(R"(
space user create admin@example.com --org acme < password.txt
space user set-role admin@example.com organization_admin --org acme
)");
}

}  // namespace space::cli
