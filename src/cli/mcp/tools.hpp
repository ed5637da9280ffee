#pragma once

#include "base/field.hpp"
#include "cli/mcp/workspace.hpp"

namespace space::cli::mcp {

struct ToolResult {
  std::string text;
  bool is_error = false;
};

struct Tool {
  struct Parameter {
    const char* name;
    std::string_view type;  // JSON Schema's: string, integer or boolean.
    const char* description;
    bool is_required = false;
  };

  const char* name;
  const char* description;
  std::vector<Parameter> parameters;
  Task<ToolResult> (*work)(Workspace&, const Field&);
  bool is_read_only = false;

  // Checks the arguments against `parameters`, readies the sandbox, and does the work.
  Task<ToolResult> call(Workspace& workspace, const json::value& arguments) const;
};

const Tool& tool_named(std::string_view name);
json::array describe_tools();

}  // namespace space::cli::mcp
