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

// The properties of a host that decide whether it can restore a snapshot taken on another host.
struct HostProfile {
  Engine engine = Engine::gvisor;
  std::string title;  // The engine's full name, which distinguishes KVM from emulation.
  // The CPU's vendor, and the feature flags that programs in a guest may have detected.
  std::vector<std::string> cpu;

  // Returns the entries of `saved.cpu` that this host does not have.
  std::vector<std::string> missing_cpu_features(const HostProfile& saved) const;
  bool can_restore(const HostProfile& saved) const {
    return title == saved.title && missing_cpu_features(saved).empty();
  }
};
BOOST_DESCRIBE_STRUCT(HostProfile, (), (engine, title, cpu))

// The resources that a sandbox actually gets.
struct Size {
  int64_t vcpu = 1;
  int64_t memory_mib = 512;
  int64_t disk_mib = 10240;

  bool operator==(const Size&) const = default;
};

BOOST_DESCRIBE_STRUCT(Size, (), (vcpu, memory_mib, disk_mib))

// The resources that a caller asked for. An unset member takes the template's default, or else the
// one in Size.
struct Resources {
  std::optional<int64_t> vcpu;
  std::optional<int64_t> memory_mib;
  std::optional<int64_t> disk_mib;

  Size size() const;
  // Returns these resources, with the unset members taken from `fallback`.
  Resources or_else(const Resources& fallback) const;
};
BOOST_DESCRIBE_STRUCT(Resources, (), (vcpu, memory_mib, disk_mib))

using Metadata = std::map<std::string, json::value>;  // Values are strings, integers or booleans.
// Returns a metadata value as a filter compares it.
std::string metadata_text(const json::value& value);

// The extra settings of a sandbox that was created through E2B's API. All ports of such a sandbox
// are reachable without being exposed first.
struct E2bProfile {
  std::string template_id;
  bool is_private = false;  // Requests to the sandbox's ports need the traffic token.
  // Replaces the Host header of requests to the sandbox's ports. It may contain ${PORT}.
  std::optional<std::string> host_mask;
  // The network settings as the caller sent them, without the values of headers.
  json::value network;
  std::optional<bool> allows_internet;
  std::map<std::string, std::string> volume_names;  // By mount path.
  bool may_intercept = true;  // If false, only the hosts that get credentials are intercepted.
};
BOOST_DESCRIBE_STRUCT(E2bProfile, (),
                      (template_id, is_private, host_mask, network, allows_internet, volume_names,
                       may_intercept))

// Returns `letter` followed by the UUID's 32 hex digits. E2B's ids must fit in a host name and have
// no hyphen.
std::string compact_id(char letter, std::string_view uuid);
// The inverse of `compact_id`. Returns nullopt if `text` is not such an id.
std::optional<std::string> uuid_of_compact(char letter, std::string_view text);

// Environment variables as they are stored: encrypted by control::SecretSealer, or nullopt if there
// are none.
using SealedEnvironment = std::optional<std::string>;

constexpr size_t kMaxNameBytes = 256;

// A sandbox's configuration: what its create request asked for, with later updates applied.
struct SandboxSpec {
  std::string template_ref;
  std::optional<Engine> engine;
  std::optional<std::string> name;
  // Set only in a request. A stored record has the variables encrypted, in `sealed_env`.
  Environment env;
  Metadata metadata;
  Resources resources;
  // A snapshot to start from, in place of `template_ref` and `resources`.
  std::optional<SnapshotId> snapshot_id;
  std::optional<IdlePolicy> idle_policy;
  // The sandbox is deleted this long after it was created.
  std::optional<Duration> max_lifetime;
  // The sandbox is deleted once it has been suspended for this long, unless it was preempted.
  std::optional<Duration> suspended_retention;
  std::optional<json::value> network_policy;  // A NetworkPolicy as JSON.
  std::optional<std::vector<std::string>> egress_profiles;
  std::optional<std::vector<VolumeMount>> volume_mounts;
  // The template's default resources, filled in once the template has been resolved.
  std::optional<Resources> template_resources;
  std::optional<TimeToLive> lease;
  std::optional<E2bProfile> e2b;
  // Whether a Docker daemon runs. If this is not set, the template decides.
  std::optional<bool> containers;

  Resources named_resources() const {
    return resources.or_else(template_resources.value_or(Resources{}));
  }
  Size size() const { return named_resources().size(); }
  std::vector<VolumeMount> mounts() const {
    return volume_mounts.value_or(std::vector<VolumeMount>{});
  }
};
BOOST_DESCRIBE_STRUCT(SandboxSpec, (),
                      (template_ref, engine, name, env, metadata, resources, snapshot_id,
                       idle_policy, max_lifetime, suspended_retention, network_policy,
                       egress_profiles, volume_mounts, template_resources, lease, e2b, containers))

// Each throws an error that names the invalid field.
void validate(const Metadata& metadata);
void validate(const Resources& resources);
void validate(const SandboxSpec& spec);

// A sandbox can stay in six states:
//   running    Its machine runs.
//   paused     Its machine is frozen, and stays in memory.
//   suspended  It has no machine. Its memory and disk are saved in a snapshot.
//   stopped    It has no machine, and only its disk is kept. A start boots it afresh.
//   failed     It could not start or be deleted, or its machine crashed or was lost.
//   deleted    Only its record remains, until that is purged.
// The other states last only while an operation is in progress. lifecycle.cpp has the transitions.
BOOST_DEFINE_FIXED_ENUM_CLASS(SandboxState, uint8_t, creating, starting, running, pausing, paused,
                              resuming, checkpointing, suspending, suspended, restoring, stopping,
                              stopped, failed, deleting, deleted)

// Returns the state's name in the API. The API has no `checkpointing` state, and shows `suspending`
// instead.
inline const char* public_name(SandboxState state) {
  return name_of(state == SandboxState::checkpointing ? SandboxState::suspending : state);
}

// Takes a checkpoint of a running sandbox every `interval`, and keeps the newest `keep` of them.
struct PeriodicCheckpoints {
  Duration interval = 15min;
  int64_t keep = 5;
};
BOOST_DESCRIBE_STRUCT(PeriodicCheckpoints, (), (interval, keep))

// Records that a sandbox was reset to a snapshot because its node was lost.
struct Recovery {
  SnapshotId snapshot_id;
  Time snapshot_created_at;
  NodeId lost_node_id;
  Time at;
};
BOOST_DESCRIBE_STRUCT(Recovery, (), (snapshot_id, snapshot_created_at, lost_node_id, at))

// Records that the user rolled a sandbox back to a snapshot. The user has thereby abandoned the
// snapshots taken between that one and `at`, so recovery from a lost node must not choose them.
struct Rollback {
  SnapshotId snapshot_id;
  Time at;
};
BOOST_DESCRIBE_STRUCT(Rollback, (), (snapshot_id, at))

// Records that an action which the server starts by itself, such as an idle suspend, has failed
// `count` times in a row, the first time at `since`.
struct AutomaticFailure {
  std::string action;   // For example, "suspend".
  std::string message;  // The error of the latest attempt.
  Time since;
  int64_t count = 0;
};
BOOST_DESCRIBE_STRUCT(AutomaticFailure, (), (action, message, since, count))

BOOST_DEFINE_FIXED_ENUM_CLASS(PreemptionReason, uint8_t, memory, shutdown)

// Records that a sandbox was suspended because its node ran short of memory or shut down, and not
// by its owner or its idle policy. As far as possible, the sandbox behaves as if it were still in
// its earlier state.
struct Preemption {
  PreemptionReason reason = PreemptionReason::memory;
  bool was_running = true;  // If false, the sandbox was paused.
};
BOOST_DESCRIBE_STRUCT(Preemption, (), (reason, was_running))

// A container that was stopped for a snapshot, and has been started again or has failed to.
struct RestartedContainer {
  std::string name;
  std::optional<std::string> error;
};
BOOST_DESCRIBE_STRUCT(RestartedContainer, (), (name, error))

// The stored record of a sandbox. Its machine is the VM or gVisor instance that runs it at the
// moment, and a sandbox can have many machines during its life.
struct Sandbox {
  SandboxId id;
  OrgId org_id;
  SandboxSpec spec;
  SandboxState state = SandboxState::creating;
  Engine engine = Engine::gvisor;  // The engine that actually runs the sandbox.
  std::optional<std::string> template_digest;
  std::optional<std::string> failure;  // The reason, if the state is `failed`.
  Time created_at;
  Time updated_at;
  // The snapshot that the sandbox will start or wake from. A suspend's snapshot stays here after
  // the wake, so that the sandbox can be recovered from it if its node is lost.
  std::optional<SnapshotId> snapshot_id;
  // A vCPU limit from an update, which ends with the current machine unless that is preempted.
  std::optional<int64_t> cpu_quota;
  std::optional<PeriodicCheckpoints> periodic;
  ActivityTimes clocks;
  // The memory size of the current machine or snapshot. It differs from `spec` while a resize waits
  // for the next start.
  std::optional<int64_t> held_memory_mib;

  Location node_id;  // The node that has, or may have, the sandbox's machine or disk.
  // Incremented when the sandbox is placed on a node, and when its node is lost. A step that began
  // under an older generation cannot record its result.
  int64_t generation = 0;
  std::optional<Recovery> recovery;
  std::optional<AutomaticFailure> automatic_failure;
  std::optional<Rollback> last_rollback;
  SealedEnvironment sealed_env;
  std::optional<Preemption> preemption;
  std::optional<SandboxId> forked_from;
  // The last stable state that an event has told of, or nullopt before the first.
  std::optional<SandboxState> announced_state;

  // Returns whether the owner left the sandbox running before it was preempted. If so, any use
  // wakes it, whatever its idle policy says.
  bool was_preempted_while_running() const { return preemption && preemption->was_running; }
  // Returns whether the sandbox is running, or is stopped only by the server and for a while.
  bool seems_running() const {
    return state == SandboxState::running || state == SandboxState::checkpointing ||
           was_preempted_while_running();
  }
  // Returns the guest's environment: `env`, which is the decrypted `sealed_env`, plus the E2B_*
  // variables for a sandbox that was created through E2B's API.
  Environment environment(Environment env) const;
  IdlePolicy idle_policy() const { return spec.idle_policy.value_or(IdlePolicy::standard()); }
};
BOOST_DESCRIBE_STRUCT(Sandbox, (),
                      (id, org_id, spec, state, engine, template_digest, failure, created_at,
                       updated_at, snapshot_id, cpu_quota, periodic, clocks, held_memory_mib,
                       node_id, generation, recovery, automatic_failure, last_rollback, sealed_env,
                       preemption, forked_from, announced_state))

// Returns a name for a fork, which is its parent's with an ending of its own.
std::string name_for_fork(const std::optional<std::string>& parent_name, const SandboxId& fork);

// Selects sandboxes by metadata, state and name. Metadata values are compared as text, whatever
// their type.
struct SandboxFilter {
  std::map<std::string, std::string> metadata;
  std::optional<std::string> state;
  std::optional<std::string> name;
  // Text to find, in any letter case, in the id, the name, the template or the metadata. Only a
  // listing has it, so it is no part of the stored description of a bulk delete.
  std::string search;

  bool matches(const Sandbox& sandbox) const;
};
BOOST_DESCRIBE_STRUCT(SandboxFilter, (), (metadata, state, name))

// Returns the error for a request that needs the sandbox to be running.
Error not_running_error(const Sandbox& sandbox);

}  // namespace space
