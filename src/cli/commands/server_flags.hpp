// What the commands that run a server share: their flags, in the groups that the roles have in
// common.
#pragma once

#include "cli/commands/commands.hpp"
#include "server/options.hpp"

namespace space::cli {

// Returns options for running sandboxes on this host, with their defaults, for flags to write to.
server::NodeOptions& make_node_options(CommandTree& tree, const GuestPrograms& programs);
// Returns `node` with the data folder that --data-dir named. Call it after parsing.
server::NodeOptions with_data_dir(server::NodeOptions node, const CommandTree& tree);
// Returns `options` with the secrets that have variables but no flags. Call it after parsing, since
// the settings file may set those variables.
server::ServerOptions with_secrets(server::ServerOptions options);

// Adds a command that runs a server process, with --data-dir and the telemetry flags. The metrics
// port and the trace exporter run for as long as `serve` does, and `options` has its secrets by
// then.
CLI::App& add_role(CommandTree& tree, CLI::App* group, const std::string& name,
                   const std::string& help, server::ServerOptions& options, Command serve);

// Adds --log-format. The flag takes effect while it is parsed, so that even the first log line has
// the chosen format.
void add_log_format(CLI::App& command);
void add_database_url(CLI::App& command, std::string& url);
// Adds the settings on which all control-plane roles must agree, including --database-url.
void add_control_settings(CLI::App& command, server::ServerOptions& up);
void add_controller_settings(CLI::App& command, server::ServerOptions& up);
void add_port_settings(CLI::App& command, server::ServerOptions& up);
// Adds the settings for the way out, which webhooks share with sandboxes.
void add_route_settings(CLI::App& command, gateway::Settings& gateway);
void add_archive_settings(CLI::App& command, server::ServerOptions& up);
void add_engine_settings(CLI::App& command, server::NodeOptions& host);
// Adds all the settings for running sandboxes, including those of `add_engine_settings`.
void add_node_settings(CLI::App& command, server::NodeOptions& host, server::ServerOptions& up);

}  // namespace space::cli
