#pragma once

#include "base/periodic_task.hpp"
#include "node/storage/gc/eviction.hpp"
#include "node/storage/image_store.hpp"
#include "node/storage/recording_files.hpp"
#include "node/storage/snapshot_store.hpp"
#include "node/storage/uploads.hpp"
#include "node/storage/volume_files.hpp"

namespace space::node {

// The node's one garbage collector. A pass takes an inventory, asks the control plane what is still
// wanted, deletes what nothing refers to, uploads what the blob store lacks, and trims the caches.
class GarbageCollector {
 public:
  struct Dependencies {
    NodeCore& core;
    rpc::Peer& control_plane;
    runtime::Runtime& runtime;
    RemoteStore* remote;  // Null if there is no blob store.
    ImageStore& images;
    SnapshotStore& snapshots;
    VolumeFiles& volumes;
    RecordingFiles& recordings;
    Uploads& uploads;
    CacheLimits limits;
  };

  explicit GarbageCollector(Dependencies deps) : deps_(deps) {}

  // Runs a pass on the node, and with `in_remote_too` also removes unwanted entries from the blob
  // store. Returns false if that should be repeated soon.
  Task<bool> collect(bool in_remote_too);
  // The background loop, which runs a pass every minute, and more often while the disk is short.
  Task<> run();

 private:
  Task<> watch_space();
  Task<> run_in_background();
  Task<> pin_images_of_sandboxes();
  Task<> collect_on_node();
  Task<> remove(const Inventory& inventory, const ObjectId& id);
  Task<> back_up_new(const Inventory& inventory, const WantedObjects& wanted);
  Task<bool> back_up(const ObjectId& id, const WantedObjects& wanted);
  Task<> evict_copy(const Inventory& inventory, const ObjectId& id, const WantedObjects& wanted);
  Task<> back_up_volume(const Volume& volume);
  Task<> trim(const Inventory& inventory, const CollectionPlan& plan, const WantedObjects& wanted);
  void shrink_baselines(const Inventory& inventory) const;
  Task<bool> collect_in_remote(bool removes_entries);
  int64_t shortfall() const;

  Dependencies deps_;
  InventoryTaker inventory_taker_{deps_.core};
  Semaphore one_pass_{1};
  PeriodicTask background_;
  // The names of the objects that have been checked against the blob store, and the chunks that
  // were suspect then.
  std::set<std::string> backed_up_;
  std::set<std::string> suspects_;
  std::map<std::string, std::string> reported_unreadable_;
  Time next_trim_;
  Time next_sweep_;
};

}  // namespace space::node
