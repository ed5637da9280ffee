#pragma once

#include <map>

#include "node/capacity/pressure_monitor.hpp"
#include "node/machines/engines.hpp"
#include "node/network/network_service.hpp"
#include "node/storage/bases.hpp"
#include "node/storage/image_store.hpp"
#include "node/storage/snapshot_store.hpp"
#include "node/storage/system_images.hpp"

namespace space::node {

// Serves the RPC requests that start, pause, save and end machines.
class MachineService {
 public:
  struct Dependencies {
    NodeCore& core;
    Engines& engines;
    runtime::Runtime& runtime;  // The engine that new machines use.
    Bases& bases;
    SnapshotStore& snapshots;
    ImageStore& images;
    SystemImages& system;
    NetworkService& network;
    PressureMonitor& pressure;
  };

  explicit MachineService(Dependencies parts) : deps_(parts) {}

  void add_calls(rpc::Table& table);

 private:
  Task<std::string> serve(Create request);
  Task<> serve(Start request);
  Task<Restored> serve(Restore request);
  Task<> serve(Freeze request);
  Task<std::vector<RestartedContainer>> serve(Thaw request);
  Task<Captured> serve(Capture request);
  Task<SnapshotSize> serve(Secure request);
  Task<> serve(Discard request);
  Task<> serve(Unpack request);
  Task<std::string> serve(Stop request);
  Task<> serve(Destroy request);
  Task<> serve(LimitCpus request);
  Task<> serve(LoadImage request);
  Task<> decide_on_containers(const Create& request, BootRequest& boot);
  Task<> make_slot(BootRequest request);
  Task<> ensure_base(EnsureBase request);
  template <class Reply>
  Task<Reply> run_exclusively(SandboxId id, Task<Reply> work);
  template <class Reply>
  Task<Reply> without_memory_holds(SandboxId id, Task<Reply> work);

  Dependencies deps_;
  InUse<SandboxId> locks_;
  InUse<SandboxId> loads_;                  // One LoadImage at a time, since each has a thread.
  std::map<std::string, bool> has_docker_;  // By the digest of a release.
  // The snapshots that Capture has taken, and that are waiting for Secure or Discard.
  std::map<SandboxId, SnapshotWriter> writers_;
};

}  // namespace space::node
