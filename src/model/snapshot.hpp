#pragma once

#include "model/sandbox.hpp"

namespace space {

// The limit for one sandbox. Periodic checkpoints do not count.
constexpr size_t kMaxCheckpoints = 100;

// Why a snapshot was taken. A `keepsake` is a standalone snapshot, which outlives its sandbox.
BOOST_DEFINE_FIXED_ENUM_CLASS(SnapshotPurpose, uint8_t, checkpoint, periodic, suspend, fork,
                              keepsake)

// An earlier snapshot from which a snapshot descends, and how much the two have in common.
struct Ancestor {
  SnapshotId id;
  int64_t shared_bytes = 0;
};
BOOST_DESCRIBE_STRUCT(Ancestor, (), (id, shared_bytes))

struct SnapshotSize {
  int64_t bytes = 0;                // All of its memory and disk, whether shared or not.
  std::vector<Ancestor> ancestors;  // The nearest comes first.
};
BOOST_DESCRIBE_STRUCT(SnapshotSize, (), (bytes, ancestors))

// The record of a sandbox's saved state at one instant. The record is written only once the data is
// durable. It is kept until it has expired and no sandbox depends on it.
struct Snapshot {
  SnapshotId id;
  OrgId org_id;
  SandboxId sandbox_id;
  SnapshotPurpose purpose = SnapshotPurpose::checkpoint;
  std::optional<std::string> name;
  // What the snapshot holds beyond the `shared_bytes` that count for its parent. The parent is its
  // nearest ancestor that is on record, or an older sibling if their common origin has gone.
  int64_t size_bytes = 0;
  int64_t shared_bytes = 0;
  std::optional<SnapshotId> parent_id;
  std::optional<SnapshotId> origin_id;  // The first of `ancestors`.
  std::vector<Ancestor> ancestors;      // The nearest comes first, whether or not it is on record.
  Resources resources;
  Time created_at;
  std::optional<Time> expires_at;
  // A copy of the sandbox's spec. Only a standalone snapshot has one, since it outlives its
  // sandbox.
  std::optional<SandboxSpec> spec;
  SealedEnvironment sealed_env;  // The environment variables that belong to `spec`.

  Location node_id;  // The node that took the snapshot, and may still have a copy.
  std::optional<HostProfile> host;

  // Returns the record for a new snapshot of a machine that has `memory_mib` and runs on `host`.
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
    // The machine's memory differs from the spec while a resize waits for the next start.
    if (memory_mib != sandbox.spec.size().memory_mib) snapshot.resources.memory_mib = memory_mib;
    // A snapshot for a suspend or a fork expires at once, so it is kept only while a sandbox
    // depends on it.
    if (purpose == SnapshotPurpose::suspend || purpose == SnapshotPurpose::fork)
      snapshot.expires_at = snapshot.created_at;
    if (purpose == SnapshotPurpose::keepsake) {
      snapshot.spec = sandbox.spec;
      snapshot.sealed_env = sandbox.sealed_env;
    }
    return snapshot;
  }

  // Returns the size of the saved machine. `sandbox` supplies the template's defaults.
  Size size(const SandboxSpec& sandbox) const {
    return resources.or_else(sandbox.template_resources.value_or(Resources{})).size();
  }
  bool has_expired(Time time) const { return expires_at && *expires_at <= time; }
};
BOOST_DESCRIBE_STRUCT(Snapshot, (),
                      (id, org_id, sandbox_id, purpose, name, size_bytes, shared_bytes, parent_id,
                       origin_id, ancestors, resources, created_at, expires_at, spec, sealed_env,
                       node_id, host))

// Returns the id of the snapshot that an operation takes. The id is derived from the operation's,
// so a retry finds the snapshot of the earlier attempt.
inline SnapshotId snapshot_of(const OperationId& operation) {
  return SnapshotId::parse(cat(SnapshotTag::kPrefix, operation.uuid()));
}

}  // namespace space
