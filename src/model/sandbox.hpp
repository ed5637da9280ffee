#pragma once

#include <array>
#include <map>
#include <optional>

#include "base/json.hpp"
#include "base/time.hpp"
#include "model/idle_policy.hpp"
#include "model/ids.hpp"
#include "model/limits.hpp"
#include "model/volume.hpp"

namespace space {

BOOST_DEFINE_FIXED_ENUM_CLASS(Engine, uint8_t, firecracker, qemu, gvisor)
constexpr std::array kEngines{Engine::firecracker, Engine::qemu, Engine::gvisor};

// What decides whether a machine that was saved on one node can go on on another.
struct HostProfile {
  Engine engine = Engine::gvisor;
  std::string title;             // Tells KVM from emulation.
  std::vector<std::string> cpu;  // Its maker, and the instructions that programs may have found.

  std::vector<std::string> cpu_lacks(const HostProfile& saved) const;
  bool can_restore(const HostProfile& saved) const {
    return title == saved.title && cpu_lacks(saved).empty();
  }
};
BOOST_DESCRIBE_STRUCT(HostProfile, (), (engine, title, cpu))

// What a sandbox is given.
struct Size {
  int64_t vcpu = 1;
  int64_t memory_mib = 512;
  int64_t disk_mib = 10240;

  // Processes and threads together.
  int64_t process_limit() const { return std::min<int64_t>(memory_mib, 4096); }
  bool operator==(const Size&) const = default;
};

BOOST_DESCRIBE_STRUCT(Size, (), (vcpu, memory_mib, disk_mib))

// What a caller asked for. What is left out takes the default of Size.
struct Resources {
  std::optional<int64_t> vcpu;
  std::optional<int64_t> memory_mib;
  std::optional<int64_t> disk_mib;

  Size size() const;
  Resources or_else(const Resources& fallback) const;
};
BOOST_DESCRIBE_STRUCT(Resources, (), (vcpu, memory_mib, disk_mib))

using Metadata = std::map<std::string, json::value>;  // Strings, integers and booleans.

// What a sandbox that was made through E2B's API has beyond any other. All its ports can be
// reached.
struct E2bProfile {
  std::string template_id;
  bool is_private = false;  // Its ports need the traffic token.
  std::optional<std::string> host_mask;
  json::value network;  // As its caller gave it, but for the values of headers.
  std::optional<bool> allows_internet;
  std::map<std::string, std::string> volume_names;  // By path.
};
BOOST_DESCRIBE_STRUCT(E2bProfile, (),
                      (template_id, is_private, host_mask, network, allows_internet, volume_names))

// A letter and the id's 32 digits, since E2B's ids must fit in a host name with no hyphen.
std::string compact_id(char letter, std::string_view uuid);
std::optional<std::string> uuid_of_compact(char letter, std::string_view text);

// Variables as they are stored, encrypted by control::Keyring. Empty if there are none.
using SealedEnvironment = std::optional<std::string>;

struct SandboxSpec {
  std::string template_ref;
  std::optional<Engine> engine;
  std::optional<std::string> name;
  Environment env;  // Only in a request. A record has them encrypted, in its `sealed_env`.
  Metadata metadata;
  Resources resources;
  std::optional<SnapshotId> snapshot_id;  // Stands in for the template and the resources.
  std::optional<IdlePolicy> idle_policy;
  std::optional<Duration> max_lifetime;
  std::optional<Duration> suspended_retention;
  std::optional<json::value> network_policy;  // The document of a NetworkPolicy.
  std::optional<std::vector<std::string>> egress_profiles;
  std::optional<std::vector<VolumeMount>> volume_mounts;
  std::optional<Resources> template_resources;  // Filled in once the template has been found.
  std::optional<TimeToLive> lease;
  std::optional<E2bProfile> e2b;

  Size size() const { return resources.or_else(template_resources.value_or(Resources{})).size(); }
  std::vector<VolumeMount> mounts() const {
    return volume_mounts.value_or(std::vector<VolumeMount>{});
  }
};
BOOST_DESCRIBE_STRUCT(SandboxSpec, (),
                      (template_ref, engine, name, env, metadata, resources, snapshot_id,
                       idle_policy, max_lifetime, suspended_retention, network_policy,
                       egress_profiles, volume_mounts, template_resources, lease, e2b))

// Each throws an error that names the field, if one is past its limit.
void validate(const Metadata& metadata);
void validate(const Resources& resources);
void validate(const SandboxSpec& spec);

BOOST_DEFINE_FIXED_ENUM_CLASS(SandboxState, uint8_t, creating, starting, running, pausing, paused,
                              resuming, checkpointing, suspending, suspended, restoring, stopping,
                              stopped, failed, deleting, deleted)

// Clients know no state for a checkpoint, and see a suspend.
inline const char* public_name(SandboxState state) {
  return name_of(state == SandboxState::checkpointing ? SandboxState::suspending : state);
}

struct PeriodicCheckpoints {
  Duration interval = 15min;
  int64_t keep = 5;
};
BOOST_DESCRIBE_STRUCT(PeriodicCheckpoints, (), (interval, keep))

// A sandbox has been set back to a snapshot, because its node was lost.
struct Recovery {
  SnapshotId snapshot_id;
  Time snapshot_created_at;
  NodeId lost_node_id;
  Time at;
};
BOOST_DESCRIBE_STRUCT(Recovery, (), (snapshot_id, snapshot_created_at, lost_node_id, at))

// A sandbox has been set back to a snapshot by its user, who has given up those taken in between.
struct Rollback {
  SnapshotId snapshot_id;
  Time at;
};
BOOST_DESCRIBE_STRUCT(Rollback, (), (snapshot_id, at))

// What the server has tried by itself, such as an idle suspend, and failed at every time since.
struct AutomaticFailure {
  std::string action;   // As in "suspend".
  std::string message;  // Of the last try.
  Time since;
  int64_t count = 0;
};
BOOST_DESCRIBE_STRUCT(AutomaticFailure, (), (action, message, since, count))

BOOST_DEFINE_FIXED_ENUM_CLASS(PreemptionReason, uint8_t, memory, shutdown)

// A sandbox has been suspended for its node's sake, and neither by its owner nor by its idle
// policy. To its owner it should seem to be as it was.
struct Preemption {
  PreemptionReason reason = PreemptionReason::memory;
  bool was_running = true;  // Otherwise it was paused.
};
BOOST_DESCRIBE_STRUCT(Preemption, (), (reason, was_running))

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
  std::optional<SnapshotId> snapshot_id;  // What it starts or wakes from, or last woke from.
  std::optional<int64_t> cpu_quota;       // Changed for the present machine only.
  std::optional<PeriodicCheckpoints> periodic;
  ActivityTimes clocks;
  std::optional<int64_t>
      held_memory_mib;  // Its machine's, while a change waits for the next start.

  Location node_id;        // Of its machine or its disk, if it may have either.
  int64_t generation = 0;  // Counts its changes of node.
  std::optional<Recovery> recovery;
  std::optional<AutomaticFailure> automatic_failure;
  std::optional<Rollback> last_rollback;
  SealedEnvironment sealed_env;
  std::optional<Preemption> preemption;

  // Its owner left it running, so any use wakes it, whatever its idle policy says.
  bool was_preempted_while_running() const { return preemption && preemption->was_running; }
  // What its guest is given: its decrypted variables, `env`, and those that E2B adds.
  Environment environment(Environment env) const;
  IdlePolicy idle_policy() const { return spec.idle_policy.value_or(IdlePolicy::standard()); }
};
BOOST_DESCRIBE_STRUCT(Sandbox, (),
                      (id, org_id, spec, state, engine, template_digest, failure, created_at,
                       updated_at, snapshot_id, cpu_quota, periodic, clocks, held_memory_mib,
                       node_id, generation, recovery, automatic_failure, last_rollback, sealed_env,
                       preemption))

// Which sandboxes a caller means. A metadata value is given as text, whatever its type.
struct SandboxFilter {
  std::map<std::string, std::string> metadata;
  std::optional<std::string> state;

  bool matches(const Sandbox& sandbox) const;
};
BOOST_DESCRIBE_STRUCT(SandboxFilter, (), (metadata, state))

// The refusal for a request that needs a running sandbox.
Error not_running(const Sandbox& sandbox);

}  // namespace space
