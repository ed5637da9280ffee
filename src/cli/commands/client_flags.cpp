#include "cli/commands/client_flags.hpp"

namespace space::cli {

CLI::App& add_client_command(CommandTree& tree, CLI::App* group, const std::string& name,
                             const std::string& help,
                             std::function<Task<int>(ClientOptions, Format)> run) {
  auto& client = tree.make_options<ClientOptions>();
  CLI::App& command = tree.add(
      name, help,
      [&tree, &client, run = std::move(run)](const Executor&) {
        client.data_dir = tree.data_dir;
        client.token = secret_variable("SPACE_API_TOKEN");
        return run(client, tree.format());
      },
      group);
  tree.add_data_dir(command);
  setting(command, "--api-url", client.api_url, "The server, if it is not the data folder's");
  setting(command, "--data-plane-url", client.data_plane_url, "Its data plane");
  return command;
}

void add_sandbox_argument(CLI::App& command, std::string& sandbox) {
  command.add_option("sandbox", sandbox, "Its name, its id, or either end of that")->required();
}

void ignore_env_and_config(CLI::App& command) {
  constexpr std::array kKept{"config", "data-dir", "api-url", "data-plane-url", "json", "org"};
  for (CLI::Option* option : command.get_options()) {
    if (std::ranges::count(kKept, option->get_single_name()) == 0) option->envname("");
  }
}

std::string refuse_empty(const std::string& text) { return text.empty() ? "it is empty" : ""; }

void add_org_setting(CLI::App& command, std::string& org) {
  setting(command, "--org", org, "The organisation; the managing one by default")
      ->check(refuse_empty);
}

void add_variables(CLI::App& command, std::vector<std::string>& env) {
  repeatable_setting(command, "-e,--env", env, "NAME=VALUE");
}

void add_size_settings(CLI::App& command, SandboxOptions& sandbox) {
  setting(command, "--vcpu", sandbox.vcpu, "A sandbox's processors");
  setting(command, "--memory-mib", sandbox.memory_mib, "Its memory");
  setting(command, "--disk-mib", sandbox.disk_mib, "Its disk");
}

void add_network_settings(CLI::App& command, SandboxOptions& sandbox) {
  repeatable_setting(
      command, "--allow", sandbox.allow,
      "What it may reach: a domain, *.domain, address or range, or pip, npm, apt, github or all");
  repeatable_setting(command, "--credential", sandbox.credentials,
                     "The name of a credential to send to its hosts");
  repeatable_setting(
      command, "--exempt", sandbox.exemptions,
      "A domain or address whose TLS is not intercepted, for a client that pins its roots");
  switch_setting(command, "--no-intercept", sandbox.forbids_interception,
                 "Relay all TLS unread. An allowed server's other sites can then be reached too");
  setting(command, "--record", sandbox.record,
          "Add its lookups and HTTP exchanges to this recording");
  setting(command, "--replay", sandbox.replay,
          "Answer it from this recording, and let nothing out");
}

void add_idle_settings(CLI::App& command, SandboxOptions& sandbox) {
  setting(command, "--idle-timeout", sandbox.idle_timeout, "How long it may be idle, such as 10m");
  setting(command, "--suspended-retention", sandbox.suspended_retention,
          "How long it may stay suspended before it is deleted");
}

void add_sandbox_settings(CLI::App& command, SandboxOptions& sandbox) {
  setting(command, "--template", sandbox.template_ref, "What to make the sandbox from");
  setting(command, "--image", sandbox.image,
          "Or an image such as python:3.13, which is imported on first use");
  switch_setting(command, "--containers", sandbox.containers, "Run the image's Docker daemon");
  repeatable_setting(command, "-v,--volume", sandbox.volumes, "VOLUME:PATH, or VOLUME:PATH:ro");
  add_size_settings(command, sandbox);
  add_network_settings(command, sandbox);
}

}  // namespace space::cli
