// The tools that run commands, and that look after those in the background.
#pragma once

#include "cli/mcp/tools.hpp"

namespace space::cli::mcp {

Task<ToolResult> run_command(Workspace& workspace, const Field& arguments);
Task<ToolResult> command_output(Workspace& workspace, const Field& arguments);
Task<ToolResult> kill_command(Workspace& workspace, const Field& arguments);

}  // namespace space::cli::mcp
