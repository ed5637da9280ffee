#pragma once

#include "model/sandbox.hpp"

namespace space {

constexpr size_t kMaxCheckpoints = 100;  // Of one sandbox, apart from the periodic ones.

// Why a snapshot was taken.
BOOST_DEFINE_FIXED_ENUM_CLASS(SnapshotPurpose, uint8_t, checkpoint, periodic, suspend, fork,
                              keepsake)

// A sandbox at one instant. It is on record only once it is durable, and is kept until it expires
// and no sandbox depends on it.
struct Snapshot {
  SnapshotId id;
  OrgId org_id;
  SandboxId sandbox_id;
  SnapshotPurpose purpose = SnapshotPurpose::checkpoint;
  std::optional<std::string> name;
  int64_t size_bytes = 0;
  Resources resources;
  Time created_at;
  std::optional<Time> expires_at;
  std::optional<SandboxSpec> spec;  // Its sandbox's, if it is a keepsake: those outlive theirs.
  SealedEnvironment sealed_env;     // The variables that go with `spec`.

  Location node_id;  // That took it, and may still have a copy.
  std::optional<HostProfile> host;

  // The record of a new snapshot, of a machine with `memory_mib` on `host`.
  static Snapshot of(const Sandbox& sandbox, SnapshotId id, SnapshotPurpose purpose,
                     HostProfile host, int64_t memory_mib, Time frozen_at) {
    Snapshot snapshot{.id = std::move(id),
                      .org_id = sandbox.org_id,
                      .sandbox_id = sandbox.id,
                      .purpose = purpose,
                      .resources = sandbox.spec.resources,
                      .created_at = frozen_at,
                      .node_id = sandbox.node_id,
                      .host = std::move(host)};
    // A change of size may still be waiting for the sandbox's next start.
    if (memory_mib != sandbox.spec.size().memory_mib) snapshot.resources.memory_mib = memory_mib;
    // These two last only as long as a sandbox depends on them.
    if (purpose == SnapshotPurpose::suspend || purpose == SnapshotPurpose::fork)
      snapshot.expires_at = snapshot.created_at;
    if (purpose == SnapshotPurpose::keepsake) {
      snapshot.spec = sandbox.spec;
      snapshot.sealed_env = sandbox.sealed_env;
    }
    return snapshot;
  }

  // Of its machine, which was started for that sandbox.
  Size size(const SandboxSpec& sandbox) const {
    return resources.or_else(sandbox.template_resources.value_or(Resources{})).size();
  }
  bool has_expired(Time time) const { return expires_at && *expires_at <= time; }
};
BOOST_DESCRIBE_STRUCT(Snapshot, (),
                      (id, org_id, sandbox_id, purpose, name, size_bytes, resources, created_at,
                       expires_at, spec, sealed_env, node_id, host))

// The snapshot that an operation takes is named after it, so a second attempt finds the first's.
inline SnapshotId snapshot_of(const OperationId& operation) {
  return SnapshotId::parse(cat(SnapshotTag::kPrefix, operation.uuid()));
}

}  // namespace space
