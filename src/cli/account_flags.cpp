#include "cli/accounts.hpp"
#include "cli/commands/client_flags.hpp"

namespace space::cli {
namespace {

// The flags of the commands for logins, organisations, users and keys.
class AccountCommands : ClientFlags {
 public:
  explicit AccountCommands(CommandTree& tree) : ClientFlags(tree) {
    add_login();
    add_orgs(tree.add_group("org", "Keep tenants apart, in organisations"));
    add_users(tree.add_group("user", "Manage the people who can log in"));
    add_keys(tree.add_group("key", "Manage the API keys that programs use"));
    add("audit", "Show what admins have done, newest first", audit, nullptr)
        .add_option("--limit", account_.limit, "How many events")
        ->capture_default_str()
        ->check(CLI::Range(1, 1000));
  }

 private:
  using Work = Task<int> (*)(ClientOptions, AccountOptions, Format);

  CLI::App& add(const std::string& name, const std::string& help, Work work, CLI::App* group) {
    CLI::App& command = add_client_command(
        name, help, [this, work] { return work(client(), account_, tree_.format()); }, group);
    tree_.add_json(command);
    return command;
  }

  CLI::App& in_org(CLI::App& command) {
    setting(command, "--org", account_.org, "The organisation; the managing one by default")
        ->check(refuse_empty);
    return command;
  }

  CLI::App& with_user(CLI::App& command) {
    in_org(command).add_option("email", account_.user, "The user")->required();
    return command;
  }

  void add_login() {
    CLI::App& command =
        add_client_command("login", "Log in, and print the variables that clients need",
                           [this] { return login(client(), login_); });
    setting(command, "--email", login_.email, "Whose login");
    setting(command, "--auth-url", login_.auth_url, "Where to log in, if not at --api-url");
    command.add_flag("--password-stdin")
        ->description("The default, unless standard input is a terminal");
    command.add_flag("--print-token", login_.prints_token, "Print the token alone");
    switch_for(command, "--allow-http", login_.allows_http, "Even to another machine");
    add_client_command("logout", "End the login in SPACE_API_TOKEN",
                       [this] { return logout(client()); });
  }

  void add_orgs(CLI::App* group) {
    add("list", "List organisations", org_list, group);
    CLI::App& create = add("create", "Create one", org_create, group);
    create.add_option("name", account_.name, "Its name")->required();
    create.add_option("--slug", account_.slug, "A short name; made from the name by default");
    CLI::App& rename = add("rename", "Change its name", org_rename, group);
    rename.add_option("org", account_.org, "Its name or id")->required()->check(refuse_empty);
    rename.add_option("name", account_.name, "The new name")->required();
  }

  void add_users(CLI::App* group) {
    const CLI::IsMember roles{{"member", "organization_admin"}};
    in_org(add("list", "List users", user_list, group));
    CLI::App& create = with_user(
        add("create", "Create one, with the password on standard input", user_create, group));
    create.add_option("--name", account_.name, "The name to show");
    create.add_option("--role", account_.role)->capture_default_str()->check(roles);
    with_user(add("set-role", "Change a role", user_set_role, group))
        .add_option("role", account_.role)
        ->required()
        ->check(roles);
    with_user(add("set-password", "Take a new password from standard input, and end their logins",
                  user_set_password, group));
    with_user(add("delete", "Delete one, with their keys and logins", user_delete, group));
  }

  void add_keys(CLI::App* group) {
    in_org(add("list", "List keys", key_list, group))
        .add_flag("--include-revoked", account_.includes_revoked, "Those that no longer work too");
    CLI::App& create =
        in_org(add("create", "Create one, and print it this once", key_create, group));
    create.add_option("name", account_.name, "A name to know it by")->required();
    create.add_option("--user", account_.user,
                      "Whose it is; yours, or the organisation's one user's");
    create
        .add_option("--surfaces", account_.surfaces,
                    "native, and ecw for E2B's API; both by default")
        ->delimiter(',')
        ->allow_extra_args(false);
    in_org(add("revoke", "Revoke one", key_revoke, group))
        .add_option("key", account_.name, "Its name or id")
        ->required();
  }

  LoginOptions login_;
  AccountOptions account_;
};

}  // namespace

std::shared_ptr<void> add_account_commands(CommandTree& tree) {
  return std::make_shared<AccountCommands>(tree);
}

}  // namespace space::cli
