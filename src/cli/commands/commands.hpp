// The commands of `space`. Each noun has one file in this folder, with its options, handlers, flags
// and help examples. A new subcommand or flag changes only that file. A new noun also needs a line
// here and one in cli/program.cpp.
#pragma once

#include "cli/framework/command_tree.hpp"
#include "cli/program.hpp"

namespace space::cli {

// Commands that manage this host.
void add_up_command(CommandTree& tree, const GuestPrograms& programs);
void add_serve_commands(CommandTree& tree, const GuestPrograms& programs);
void add_migrate_command(CommandTree& tree);
void add_down_command(CommandTree& tree, const GuestPrograms& programs);
void add_env_command(CommandTree& tree);
void add_doctor_command(CommandTree& tree, const GuestPrograms& programs);
void add_bench_command(CommandTree& tree, const GuestPrograms& programs);
void add_internal_commands(CommandTree& tree);

// Commands that call a server's API.
void add_run_command(CommandTree& tree);
void add_sandbox_commands(CommandTree& tree);
void add_checkpoint_commands(CommandTree& tree);
void add_egress_commands(CommandTree& tree);
void add_credential_commands(CommandTree& tree);
void add_exec_and_shell_commands(CommandTree& tree);
void add_history_commands(CommandTree& tree);
void add_event_commands(CommandTree& tree);
void add_cp_command(CommandTree& tree);
void add_sync_command(CommandTree& tree);
void add_port_forward_command(CommandTree& tree);
void add_ssh_commands(CommandTree& tree);
void add_mcp_command(CommandTree& tree);
void add_template_commands(CommandTree& tree);
void add_template_build_commands(CommandTree& tree, CLI::App* group);
void add_recording_commands(CommandTree& tree);
void add_volume_commands(CommandTree& tree);
void add_warm_pool_commands(CommandTree& tree);
void add_quota_commands(CommandTree& tree);
void add_node_commands(CommandTree& tree);
void add_login_commands(CommandTree& tree);
void add_org_commands(CommandTree& tree);
void add_user_commands(CommandTree& tree);
void add_key_commands(CommandTree& tree);
void add_audit_command(CommandTree& tree);

void add_completion_commands(CommandTree& tree);

}  // namespace space::cli
