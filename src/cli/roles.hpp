#pragma once

#include <memory>

#include "api/services.hpp"
#include "cli/egress_setup.hpp"
#include "cli/options.hpp"

namespace space::cli {

// The parts of a server that wait for the choice of an engine, each built on those before it.
struct Roles {
  struct Ground {
    Executor executor;
    store::Store& store;
    worker::Worker& worker;
    control::Accounts& accounts;
    worker::Engines& engines;
    runtime::Runtime& runtime;
    std::string_view packer;
    const UpOptions& options;
    control::EgressSettings egress;
    api::Whereabouts whereabouts;
  };

  explicit Roles(Ground given) : on(std::move(given)) {}

  Task<> start();
  Task<> stop();

  Ground on;
  const fs::path& data_dir = on.worker.settings().data_dir;
  const ImageOptions& images = on.options.images;
  const OrgId& managing_org = on.accounts.cluster().managing_org_id;

  std::unique_ptr<worker::Archive> archive = open_archive();
  worker::Bases bases{on.worker, data_dir / "bases"};
  worker::Snapshots snapshots{on.worker, data_dir / "snapshots", archive.get()};
  worker::Library library{data_dir / "images", on.worker.settings().system_dir, archive.get(),
                          images.cache_mib* kMiB};
  worker::VolumeFiles volume_files{data_dir / "volumes", archive.get()};

  control::Changes changes;
  control::Activity activity{on.store};
  control::Keyring keyring = open_keyring(on.options.egress, data_dir);
  control::Egress egress{on.store, on.worker, keyring,
                         open_root_certificate(data_dir / "root-ca.pem"), on.egress};
  control::Credentials credentials{on.store, keyring, egress, managing_org};
  control::Firewall firewall{on.store, egress};
  control::Templates templates{on.store, library, bases, on.runtime, images.retention};
  control::Uploads uploads{data_dir / "uploads", images.limits.mib};
  control::Builds builds{
      on.executor,
      {on.store,
       templates,
       uploads,
       egress,
       bases,
       {on.worker, on.runtime, library, on.packer, images.limits, images.step_cache_mib* kMiB},
       managing_org,
       images.registries},
      images.builds_at_once};
  control::Quotas quotas{on.store, on.options.quota, on.options.queue_limit};
  control::Volumes volumes{on.store, volume_files, quotas};
  control::Stock stock{on.executor,
                       {on.store, on.worker, on.runtime, bases, templates, egress},
                       managing_org,
                       {on.options.seed_pool, on.options.spare_engines}};
  control::Pools pools{on.store, templates, stock, managing_org};
  control::Machinery machinery{on.worker, on.engines, on.runtime, bases,  snapshots,
                               egress,    templates,  volumes,    quotas, stock};
  control::Reconciler reconciler{on.executor, on.store, changes, activity, machinery};
  control::Sandboxes sandboxes{
      on.store,
      reconciler,
      changes,
      machinery,
      {on.runtime.traits().engine, on.options.runtime_fallback, on.engines.problems()}};
  control::Checkpoints checkpoints{on.store, sandboxes, reconciler, machinery};
  control::Sessions sessions{on.store, changes};
  control::Ports ports{on.store, changes};
  control::Meter meter{on.worker};

  dataplane::Guests guests{sandboxes, activity, on.worker};
  dataplane::Processes processes{on.executor, guests, sessions};
  dataplane::Files files{guests, processes};

  api::Services services{on.accounts, sandboxes,   checkpoints, sessions,  ports,
                         egress,      credentials, firewall,    templates, builds,
                         uploads,     volumes,     meter,       pools,     quotas,
                         keyring,     guests,      processes,   files,     on.whereabouts};

 private:
  std::unique_ptr<worker::Archive> open_archive() const;

  TaskGroup tasks_{on.executor};
};

}  // namespace space::cli
