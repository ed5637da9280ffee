#pragma once

#include "cli/client/api_client.hpp"

namespace space::cli {

// The flags that describe a sandbox. Commands that need only its size or its network policy use
// those fields and leave the rest.
struct SandboxOptions {
  std::string template_ref = "seed:latest";
  std::string name;
  std::vector<std::string> env;  // "NAME=value"
  std::optional<int64_t> vcpu;
  std::optional<int64_t> memory_mib;
  std::optional<int64_t> disk_mib;
  std::vector<std::string> metadata;  // "KEY=value"
  std::vector<std::string> allow;
  std::vector<std::string> credentials;
  std::vector<std::string> exemptions;
  bool forbids_interception = false;
  std::string record;
  std::string replay;
  std::string image;
  bool containers = false;
  std::vector<std::string> volumes;  // "VOLUME:PATH[:ro]"
  std::string from_checkpoint;
  std::string idle_timeout;
  std::string idle_action;
  std::string max_lifetime;
  std::string suspended_retention;
};

// Returns the body of a request that creates a sandbox. If `options.image` names an image that the
// server does not have yet, imports the image first.
Task<json::object> sandbox_body(ApiClient& api, SandboxOptions options);

}  // namespace space::cli
