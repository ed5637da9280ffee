#pragma once

#include <map>
#include <optional>

#include "base/json.hpp"
#include "base/time.hpp"
#include "model/ids.hpp"
#include "model/limits.hpp"

namespace space {

BOOST_DEFINE_FIXED_ENUM_CLASS(Engine, uint8_t, firecracker, qemu, gvisor)

// What a sandbox is given.
struct Size {
  int64_t vcpu = 1;
  int64_t memory_mib = 512;
  int64_t disk_mib = 10240;

  // Processes and threads together.
  int64_t process_limit() const { return std::min<int64_t>(memory_mib, 4096); }
};

// What a caller asked for. What is left out takes the default of Size.
struct Resources {
  std::optional<int64_t> vcpu;
  std::optional<int64_t> memory_mib;
  std::optional<int64_t> disk_mib;

  Size size() const;
};
BOOST_DESCRIBE_STRUCT(Resources, (), (vcpu, memory_mib, disk_mib))

using Metadata = std::map<std::string, json::value>;  // Strings, integers and booleans.

struct SandboxSpec {
  std::string template_ref;
  std::optional<Engine> engine;
  std::optional<std::string> name;
  Environment env;
  Metadata metadata;
  Resources resources;
};
BOOST_DESCRIBE_STRUCT(SandboxSpec, (), (template_ref, engine, name, env, metadata, resources))

// Throws an error that names the field, if one is past its limit.
void validate(const SandboxSpec& spec);

BOOST_DEFINE_FIXED_ENUM_CLASS(SandboxState, uint8_t, creating, starting, running, stopped, failed,
                              deleting, deleted)

struct Sandbox {
  SandboxId id;
  OrgId org_id;
  SandboxSpec spec;
  SandboxState state = SandboxState::creating;
  Engine engine = Engine::gvisor;  // The one that really runs it.
  std::optional<std::string> template_digest;
  std::optional<std::string> failure;  // Why it is `failed`.
  Time created_at;
  Time updated_at;
};
BOOST_DESCRIBE_STRUCT(Sandbox, (),
                      (id, org_id, spec, state, engine, template_digest, failure, created_at,
                       updated_at))

// True if the sandbox will be running soon, with no further request.
bool is_on_its_way(SandboxState state);
// The refusal for a request that needs a running sandbox.
Error not_running(const Sandbox& sandbox);

}  // namespace space
