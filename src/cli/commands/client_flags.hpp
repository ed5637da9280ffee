// What the commands that call a server's API share: a way to add such commands, and the groups of
// flags that several of them take.
#pragma once

#include <functional>

#include "cli/client/lookup.hpp"
#include "cli/client/sandbox_request.hpp"
#include "cli/framework/command_tree.hpp"

namespace space::cli {

// Adds a command with the flags that say how to reach a server: --data-dir, --api-url and
// --data-plane-url. `group` is null for a top-level command.
CLI::App& add_client_command(CommandTree& tree, CLI::App* group, const std::string& name,
                             const std::string& help,
                             std::function<Task<int>(ClientOptions, Format)> run);

// Adds the required positional argument that names a sandbox.
void add_sandbox_argument(CLI::App& command, std::string& sandbox);

// Adds client commands whose flags all write to one `Options`. Only one command runs in a process,
// so the commands of a noun can share the struct, and each handler reads the fields that it needs.
template <class Options>
class ClientCommands {
 public:
  // Returns the exit code, or throws an error that tells the user what to do.
  using Handler = std::function<Task<int>(ClientOptions, Options, Format)>;

  // `group` is null for top-level commands.
  explicit ClientCommands(CommandTree& tree, CLI::App* group = nullptr)
      : tree_(tree), group_(group), options_(tree.make_options<Options>()) {}

  // The tree owns the options, so the reference stays valid after this object is gone.
  Options& options() const { return options_; }

  CLI::App& add(const std::string& name, const std::string& help, Handler handler) const {
    return add_client_command(
        tree_, group_, name, help,
        [&parsed = options_, handler = std::move(handler)](ClientOptions client, Format format) {
          return handler(std::move(client), parsed, format);
        });
  }

  // Like `add`, and gives the command --json as its first flag.
  CLI::App& add_with_json(const std::string& name, const std::string& help, Handler handler) const {
    CLI::App& command = add(name, help, std::move(handler));
    tree_.add_json(command);
    return command;
  }

  // Adds a command whose first argument is a sandbox's name or abbreviated id. The handler finds
  // the full id in `options.sandbox`.
  CLI::App& add_for_sandbox(const std::string& name, const std::string& help,
                            Handler handler) const {
    CLI::App& command = add(name, help, std::bind_front(resolve_and_run, std::move(handler)));
    add_sandbox_argument(command, options_.sandbox);
    return command;
  }

 private:
  static Task<int> resolve_and_run(Handler handler, ClientOptions client, Options parsed,
                                   Format format) {
    ApiClient api{client};
    parsed.sandbox = co_await find_sandbox(api, parsed.sandbox);
    co_return co_await handler(std::move(client), std::move(parsed), format);
  }

  CommandTree& tree_;
  CLI::App* group_;
  Options& options_;
};

// Makes the flags that `command` has so far ignore variables and the settings file, except for the
// general ones such as --api-url. It is for commands that change an existing object, which must not
// pick up a default that was meant for new objects.
void ignore_env_and_config(CLI::App& command);

// A CLI11 validator for the name of an organisation. An empty name usually comes from an unset
// shell variable, and would otherwise select the managing organisation.
std::string refuse_empty(const std::string& text);

// Adds --org, for the commands that manage an organisation's users and keys.
void add_org_setting(CLI::App& command, std::string& org);
// Adds --env.
void add_variables(CLI::App& command, std::vector<std::string>& env);
// Adds --vcpu, --memory-mib and --disk-mib.
void add_size_settings(CLI::App& command, SandboxOptions& sandbox);
// Adds --allow, --credential and the other flags that make up a network policy.
void add_network_settings(CLI::App& command, SandboxOptions& sandbox);
// Adds --idle-timeout and --suspended-retention.
void add_idle_settings(CLI::App& command, SandboxOptions& sandbox);
// Adds the flags of every command that creates a sandbox: its template, volumes, size and network.
void add_sandbox_settings(CLI::App& command, SandboxOptions& sandbox);

}  // namespace space::cli
