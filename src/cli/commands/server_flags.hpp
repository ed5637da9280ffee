// A server's settings, in the groups that its roles share.
#pragma once

#include "cli/framework/flags.hpp"

namespace space::cli {

void add_database_url(CLI::App& command, UpOptions& up);
// What every role of the control plane must agree on. It includes the database.
void add_control_settings(CLI::App& command, UpOptions& up);
void add_controller_settings(CLI::App& command, UpOptions& up);
void add_port_settings(CLI::App& command, UpOptions& up);
void add_archive_settings(CLI::App& command, UpOptions& up);
void add_engine_settings(CLI::App& command, NodeOptions& host);
// All that it takes to run sandboxes. It includes the engines.
void add_node_settings(CLI::App& command, NodeOptions& host, UpOptions& up);

}  // namespace space::cli
