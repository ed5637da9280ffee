// The flags of `space mcp`. The MCP server itself is in cli/mcp.
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/mcp/server.hpp"

namespace space::cli {
namespace {

struct McpOptions {
  // Describes the sandbox to create, unless `existing_sandbox` is set.
  SandboxOptions spec;
  std::string existing_sandbox;
};

Task<int> serve_mcp(ClientOptions client, McpOptions options, Format /*format*/) {
  return mcp::serve(std::move(client), std::move(options.spec),
                    std::move(options.existing_sandbox));
}

}  // namespace

void add_mcp_command(CommandTree& tree) {
  const ClientCommands<McpOptions> commands{tree};
  McpOptions& options = commands.options();

  CLI::App& command = commands.add(
      "mcp", "Give a coding agent a sandbox, as an MCP server on standard input and output",
      serve_mcp);
  add_sandbox_settings(command, options.spec);
  add_variables(command, options.spec.env);
  add_idle_settings(command, options.spec);
  setting(command, "--sandbox", options.existing_sandbox,
          "Use this one, and leave it, in place of making one");

  tree.add_examples("space mcp --template code-runtime --allow pip,github --credential github");
}

}  // namespace space::cli
