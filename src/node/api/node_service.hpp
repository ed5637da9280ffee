#pragma once

#include <vector>

#include "node/api/guest_service.hpp"
#include "node/api/machine_service.hpp"
#include "node/api/storage_service.hpp"
#include "node/builds/build_service.hpp"
#include "node/capacity/preemptor.hpp"

namespace space::node {

struct AgentSettings {
  gateway::Settings gateway;
  builder::ImageLimits image_limits;
  int64_t image_cache_mib = 0;
  int64_t step_cache_mib = 0;
  size_t builds_at_once = 1;
  std::string_view packer;
  bool is_in_cluster = false;
};

// All that runs on one node, behind the calls of messages.hpp. It knows nothing of the database:
// what it needs to know, it asks its overseer.
class Agent {
 public:
  struct Ground {
    Executor executor;
    worker::Worker& worker;
    worker::Engines& engines;
    runtime::Runtime& runtime;
    worker::Archive* archive;  // Null if there is no blob store.
    rpc::Peer& overseer;
    AgentSettings settings;
  };

  explicit Agent(Ground ground);

  rpc::Table& calls() { return calls_; }
  Guests& guests() { return guests_; }
  Network& network() { return network_; }
  Uploads& uploads() { return uploads_; }
  worker::Worker& worker() const { return on_.worker; }
  const Warden& warden() const { return warden_; }
  Host host() const;
  Task<NodeReport> report();
  Task<std::vector<Resident>> residents();

  // With the installation's root, which guests are to trust.
  Task<> start(std::string trust_anchor);
  // The two halves of what a grant orders. What is to be destroyed need not be able to run.
  Task<> destroy_superseded(const Grant& grant);
  Task<> take_up(const Grant& grant);
  // For `space down`. From the first on, its reports say that it takes no more work.
  void begin_leaving() { is_leaving_ = true; }
  bool is_leaving() const { return is_leaving_; }
  Task<SuspendReport> suspend_all();
  Task<> stop();

 private:
  Task<> note_end(SandboxId id);

  Ground on_;
  const worker::Settings& files_ = on_.worker.settings();
  Warden warden_{files_.data_dir, on_.worker.cgroup(), on_.worker.memory().total_mib()};
  PressureMonitor pressure_{on_.worker, warden_};
  worker::Bases bases_{on_.worker, files_.data_dir / "bases"};
  worker::Snapshots snapshots_{on_.worker, files_.data_dir / "snapshots", on_.archive};
  worker::Library library_{files_.data_dir / "images", files_.system_dir, on_.archive,
                           on_.settings.image_cache_mib* kMiB};
  worker::VolumeFiles volumes_{files_.volumes_dir(), on_.archive};
  SystemImages system_{files_.system_dir};
  Uploads uploads_{files_.data_dir / "uploads", on_.settings.image_limits.mib,
                   on_.settings.is_in_cluster ? on_.archive : nullptr};
  Network network_{on_.worker, on_.overseer, on_.settings.gateway};
  Machines machines_{{on_.worker, on_.engines, on_.runtime, bases_, snapshots_, library_, system_,
                      network_, pressure_}};
  Guests guests_{on_.worker, on_.runtime, snapshots_};
  Storage storage_{{on_.overseer, on_.runtime, bases_, snapshots_, library_, volumes_, system_}};
  Builds builds_{on_.executor,
                 {on_.overseer,
                  system_,
                  uploads_,
                  network_,
                  bases_,
                  {on_.worker, on_.runtime, library_, on_.settings.packer,
                   on_.settings.image_limits, on_.settings.step_cache_mib* kMiB}},
                 on_.settings.builds_at_once};
  rpc::Table calls_;
  Preemptor preemptor_{on_.worker, pressure_, on_.overseer, calls_};
  bool is_leaving_ = false;
  TaskGroup tasks_{on_.executor};
};

}  // namespace space::node
