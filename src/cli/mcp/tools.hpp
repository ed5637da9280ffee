// The tools that `space mcp` offers to a model.
#pragma once

#include "base/field.hpp"
#include "cli/mcp/workspace.hpp"

namespace space::cli::mcp {

struct ToolResult {
  struct Image {
    std::string media_type;
    std::string bytes;
  };

  std::string text;
  bool is_error = false;
  std::optional<Image> image;
};

struct Tool {
  struct Parameter {
    const char* name;
    // A JSON Schema type: "string", "integer" or "boolean".
    std::string_view type;
    const char* description;
    bool is_required = false;
  };

  const char* name;
  const char* description;
  std::vector<Parameter> parameters;
  Task<ToolResult> (*work)(Workspace&, const Field&);
  bool is_read_only = false;

  // Checks the arguments against `parameters`, makes sure that the sandbox is running, and calls
  // `work`. The sandbox is that of `main`, or the fork of it that the arguments name.
  Task<ToolResult> call(Workspace& main, const json::value& arguments) const;
};

// Throws if there is no such tool.
const Tool& tool_named(std::string_view name);
// Returns the list of tools for MCP's "tools/list".
json::array describe_tools();

}  // namespace space::cli::mcp
