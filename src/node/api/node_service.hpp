#pragma once

#include <vector>

#include "node/api/change_service.hpp"
#include "node/api/guest_service.hpp"
#include "node/api/machine_service.hpp"
#include "node/api/storage_service.hpp"
#include "node/builds/build_service.hpp"
#include "node/capacity/preemptor.hpp"

namespace space::node {

// The operator's settings for the node's gateway, images and builds.
struct NodeServiceSettings {
  gateway::Settings gateway;
  ImageLimits image_limits;
  CacheLimits caches;
  size_t builds_at_once = 1;
  std::string_view packer;
  bool is_in_cluster = false;
};

// Owns all services of one node, and serves the RPC requests of messages.hpp. A node has no access
// to the database: it asks the control plane for what it needs, with the requests of callbacks.hpp.
class NodeService {
 public:
  struct Dependencies {
    Executor executor;
    NodeCore& core;
    Engines& engines;
    runtime::Runtime& runtime;
    RemoteStore* remote;  // Null if there is no blob store.
    rpc::Peer& control_plane;
    NodeServiceSettings settings;
  };

  explicit NodeService(Dependencies deps);

  rpc::Table& calls() { return calls_; }
  GuestService& guests() { return guests_; }
  NetworkService& network() { return network_; }
  Uploads& uploads() { return uploads_; }
  NodeCore& core() const { return deps_.core; }
  const Watchdog& watchdog() const { return watchdog_; }
  HostProfile host() const;
  const Size& largest_size() const { return largest_; }
  Task<NodeReport> report();
  Task<std::vector<Resident>> residents();

  // Starts the background tasks. `trust_anchor` is the installation's root certificate, which
  // guests are told to trust.
  Task<> start(std::string trust_anchor);
  // These two carry out a heartbeat's reply. `destroy_superseded` runs while the sandboxes are
  // still frozen, since a machine need not run to be destroyed. `apply_heartbeat_reply` runs after
  // they are thawed: it flushes and stops those that the reply names, and connects the rest to the
  // gateway.
  Task<> destroy_superseded(const HeartbeatReply& reply);
  Task<> apply_heartbeat_reply(const HeartbeatReply& reply);
  // Called for `space down`. From then on, the node's reports say that it takes no more work.
  void begin_leaving() { is_leaving_ = true; }
  bool is_leaving() const { return is_leaving_; }
  Task<SuspendReport> suspend_all();
  Task<> stop();

 private:
  Task<> report_exit(SandboxId id);

  Dependencies deps_;
  const Settings& settings_ = deps_.core.settings;
  const Size largest_ = settings_.ceilings.largest(
      deps_.runtime.traits(), deps_.core.memory.total_mib(), settings_.data_dir);
  Watchdog watchdog_{settings_.data_dir, deps_.core.cgroup, deps_.core.memory.total_mib()};
  PressureMonitor pressure_{deps_.core, watchdog_};
  Bases bases_{deps_.core};
  SnapshotStore snapshots_{deps_.core, deps_.remote};
  ImageStore images_{deps_.core.objects, deps_.remote, settings_.system_dir};
  VolumeFiles volumes_{deps_.core.objects, deps_.remote};
  RecordingFiles recordings_{deps_.core.objects, deps_.remote, deps_.control_plane};
  SystemImages system_{deps_.executor, settings_.system_dir};
  Uploads uploads_{settings_.data_dir / "uploads", deps_.settings.image_limits.mib,
                   deps_.settings.is_in_cluster ? deps_.remote : nullptr};
  GarbageCollector collector_{{deps_.core, deps_.control_plane, deps_.runtime, deps_.remote,
                               images_, snapshots_, volumes_, recordings_, uploads_,
                               deps_.settings.caches}};
  NetworkService network_{deps_.core, deps_.control_plane, recordings_, deps_.settings.gateway};
  MachineService machines_{{deps_.core, deps_.engines, deps_.runtime, bases_, snapshots_, images_,
                            system_, network_, pressure_}};
  GuestService guests_{deps_.core.table};
  ChangeService changes_{deps_.core, deps_.runtime, snapshots_, network_.trust()};
  StorageService storage_{
      {deps_.control_plane, collector_, volumes_, system_, recordings_, uploads_}};
  BuildService builds_{
      deps_.executor,
      {deps_.control_plane,
       system_,
       uploads_,
       network_,
       bases_,
       {deps_.core, deps_.runtime, images_, deps_.settings.packer, deps_.settings.image_limits}},
      deps_.settings.builds_at_once};
  rpc::Table calls_;
  Preemptor preemptor_{deps_.core.table, pressure_, deps_.control_plane, calls_};
  bool is_leaving_ = false;
  TaskGroup tasks_{deps_.executor};
};

}  // namespace space::node
