// A server's settings, in the groups that its roles share.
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
// What every role of the control plane must agree on. It includes the database.
void add_control_settings(CLI::App& command, server::ServerOptions& up);
void add_controller_settings(CLI::App& command, server::ServerOptions& up);
void add_port_settings(CLI::App& command, server::ServerOptions& up);
void add_archive_settings(CLI::App& command, server::ServerOptions& up);
void add_engine_settings(CLI::App& command, server::NodeOptions& host);
// All that it takes to run sandboxes. It includes the engines.
void add_node_settings(CLI::App& command, server::NodeOptions& host, server::ServerOptions& up);

}  // namespace space::cli
