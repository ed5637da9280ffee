#pragma once

#include "node/machines/machine_table.hpp"
#include "node/network/netns_pool.hpp"

namespace space::node {

// Starts machines: by a cold boot, or from a snapshot.
// A start has four steps: wait for admission, prepare the sandbox's folder, launch the engine, and
// do the handshake with the guest's agent.
class MachineLauncher {
 public:
  MachineLauncher(MachineTable& table, ObjectStore& objects, ArtifactStore& artifacts,
                  Admission& admission, NetnsPool& netns_pool);

  // Boots on a new disk, or restores the request's snapshot on a copy of the snapshot's disk. A
  // failure leaves nothing of the sandbox behind. `limit` overrides the node's boot timeout.
  Task<> create(runtime::Runtime& runtime, BootRequest request, std::optional<Duration> limit = {});
  // Boots on the disk that the sandbox already has. A failure keeps the disk.
  Task<> start(runtime::Runtime& runtime, BootRequest request);
  // Throws unless the sandbox has a disk on this node.
  void require_disk(const SandboxId& id) const;

  // Replaces the sandbox with a stopped one that has a copy of the snapshot's disk.
  Task<> unpack(SandboxId id, SnapshotFolder snapshot);

  // Returns a digest of everything that a machine booted now for `request` would depend on: its
  // MachineConfig, and the node's settings that are fixed at boot. A pooled machine or a base
  // snapshot with another fingerprint is out of date.
  Task<std::string> fingerprint(runtime::Runtime& runtime, const BootRequest& request);
  // Fills in the fields of `request` that come from the node's settings.
  void apply_node_settings(BootRequest& request) const;

 private:
  // Returns the configuration that a machine would have if it booted now.
  Task<MachineConfig> describe(runtime::Runtime& runtime, const BootRequest& request);
  MachineConfig config_to_restore(const SnapshotFolder& snapshot) const;
  std::string version_of(const runtime::Runtime& runtime);  // Blocks.
  Task<> boot_or_undo(runtime::Runtime& runtime, BootRequest request, Duration limit, Task<> undo);
  Task<> boot_with_docker(runtime::Runtime& runtime, const BootRequest& request, Duration limit);
  Task<> boot(runtime::Runtime& runtime, const BootRequest& request, Duration limit);
  Task<Admission::Ticket> admit(const runtime::Runtime& runtime, const BootRequest& request);
  static Admission::Request admission_request_for(const runtime::Runtime& runtime,
                                                  const BootRequest& request);
  Task<> launch(runtime::Runtime& runtime, const BootRequest& request, Admission::Share memory,
                Duration limit);
  void prepare_dir(const SandboxDir& dir, const BootRequest& request,
                   const MachineConfig& origin) const;
  Task<> handshake(runtime::Runtime& runtime, const BootRequest& request, Duration limit);

  MachineTable& table_;
  ObjectStore& objects_;
  ArtifactStore& artifacts_;
  Admission& admission_;
  NetnsPool& netns_pool_;
  std::mutex versions_mutex_;
  // A cache of each engine's version, keyed by the path and modification time of its program.
  std::map<std::string, std::string> versions_;
};

}  // namespace space::node
