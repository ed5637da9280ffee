#include "node/storage/gc/garbage_collector.hpp"

#include "base/fault.hpp"
#include "base/free_space.hpp"
#include "base/log.hpp"
#include "node/storage/gc/remote_entries.hpp"

namespace space::node {

Task<> GarbageCollector::run() {
  co_await pin_images_of_sandboxes();
  co_await both(watch_space(),
                background_.run("collecting garbage", [this] { return run_in_background(); }));
}

// Version 0.1 did not pin a sandbox's system image, which the next update of that image removes.
Task<> GarbageCollector::pin_images_of_sandboxes() {
  NodeCore& core = deps_.core;
  for (const SandboxId& id : co_await offload([&] { return core.table.residents(); })) {
    try {
      MachineConfig config = co_await core.table.config_of(id);
      config.kit.clear();
      if (config.image.is_system())
        co_await core.artifacts.lease(config, core.table.dir_of(id).folder);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The sandbox is being made or deleted, or is broken, which its next start will report.
    }
  }
}

Task<> GarbageCollector::watch_space() {
  constexpr int kTicksBetweenPasses = 3;
  for (int tick = 0;; ++tick) {
    try {
      if (tick % kTicksBetweenPasses == 0 && shortfall() > 0) background_.wake();
      co_await offload([&] {
        if (tick == 0) deps_.core.cow.trim();
        deps_.core.cow.maintain();
      });
    } catch (...) {
      log::warn("cannot look after the node's storage: ", Error::from_unless_cancelled().what());
    }
    co_await sleep_for(1s);
  }
}

// Caches give way one safety margin before the node would begin to refuse work.
int64_t GarbageCollector::shortfall() const {
  return missing_free_space(deps_.core.settings.data_dir, safety_margin_bytes());
}

Task<> GarbageCollector::run_in_background() {
  const Time start = now();
  background_.repeat_by(start + 1min);
  co_await collect(false);
  // Collection takes only a small share of the time, however much there is to scan.
  co_await sleep_for(std::min<Duration>(4 * (now() - start), 1min));
}

Task<bool> GarbageCollector::collect(bool in_remote_too) {
  const Semaphore::Permit turn = co_await one_pass_.acquire();
  co_await collect_on_node();
  co_return deps_.remote == nullptr || co_await collect_in_remote(in_remote_too);
}

Task<> GarbageCollector::collect_on_node() {
  ObjectStore& objects = deps_.core.objects;
  objects.begin_collection();
  Inventory inventory = co_await offload([&] { return inventory_taker_.take(); });
  const WantedObjects wanted = co_await deps_.control_plane.ask(AskWanted{});
  for (auto& [id, object] : inventory.objects)
    object.last_used = objects.last_used(id).value_or(object.last_used);
  for (const auto& [name, problem] : inventory.unreadable) {
    if (!reported_unreadable_.contains(name))
      log::warn("no image or engine is collected while ", name, " exists, since ", problem);
  }
  reported_unreadable_ = inventory.unreadable;

  const CollectionPlan plan =
      plan_collection(inventory, wanted, objects.used_meanwhile(), deps_.remote != nullptr);
  for (const ObjectId& id : plan.garbage) co_await remove(inventory, id);
  co_await offload([this] { deps_.runtime.drop_removed_images(); });
  // A client that has just sent an upload is about to start its build, and a build that is queued
  // has not claimed its uploads yet.
  const bool gives_way = wanted.builds.empty() && shortfall() > 0;
  co_await deps_.uploads.discard_unused(gives_way ? 10min : Uploads::kRetention);
  co_await trim(inventory, plan, wanted);
  if (deps_.remote != nullptr) co_await back_up_new(inventory, wanted);
}

Task<> GarbageCollector::remove(const Inventory& inventory, const ObjectId& id) {
  ObjectStore& objects = deps_.core.objects;
  const Inventory::Object& object = inventory.objects.at(id);
  const bool is_removed = co_await objects.collect(id, object.files);
  if (is_removed) fault_point("object.collected");
  // Another pass is due if this has freed further objects, or was refused for a use that has ended.
  if (is_removed ? !object.references.empty() : !objects.is_leased(id)) background_.wake();
}

Task<> GarbageCollector::trim(const Inventory& inventory, const CollectionPlan& plan,
                              const WantedObjects& wanted) {
  std::vector<ObjectId> evicted;
  // Measuring shared space reads the extents of every object, so it gets a twentieth of the time.
  if (const Time start = now(); start >= next_trim_) {
    evicted = co_await offload([&] {
      shrink_baselines(inventory);
      return choose_evictions(inventory, plan, deps_.limits, shortfall());
    });
    next_trim_ = start + 20 * (now() - start);
  } else {
    background_.wake();
  }
  // With a key, a snapshot that the blob store has does not stay on the node unencrypted.
  if (deps_.remote != nullptr && deps_.remote->encrypts()) {
    std::ranges::copy_if(plan.copies, std::back_inserter(evicted),
                         [](const ObjectId& id) { return id.kind == ObjectKind::snapshots; });
  }
  // What needs no copy in the blob store goes first, since that store may be down.
  std::vector<ObjectId> copies;
  for (const ObjectId& id : evicted) {
    if (id.kind == ObjectKind::snapshots ||
        (id.kind == ObjectKind::images && wanted.images.contains(id.name))) {
      copies.push_back(id);
    } else if (!deps_.core.objects.is_leased(id)) {
      co_await remove(inventory, id);
    }
  }
  for (const ObjectId& id : copies) co_await evict_copy(inventory, id, wanted);
}

// This may be the last copy of a chunk that the blob store has lost, so look for each one first.
Task<> GarbageCollector::evict_copy(const Inventory& inventory, const ObjectId& id,
                                    const WantedObjects& wanted) {
  if (deps_.core.objects.is_leased(id)) co_return;
  co_await offload([&] {
    for (const std::string& entry : deps_.remote->list(id.text())) deps_.remote->audit(entry);
  });
  if (!deps_.core.objects.is_leased(id) && co_await back_up(id, wanted))
    co_await remove(inventory, id);
}

// A baseline takes no space of its own while its snapshot is on the node.
void GarbageCollector::shrink_baselines(const Inventory& inventory) const {
  for (const SandboxId& id : deps_.core.table.residents()) {
    const SandboxDir dir = deps_.core.table.dir_of(id);
    const Baseline baseline{dir};
    const auto head = ChunkIndex::load_head(baseline.disk());
    if (!head || head->lineage.empty() ||
        inventory.objects.contains({ObjectKind::snapshots, head->lineage.back()}))
      continue;
    try {
      baseline.shrink(dir.disk(), deps_.core.objects.scratch());
    } catch (const Error& error) {
      log::warn("cannot free the space of what ", id, " has deleted: ", error.what());
    }
  }
}

// Looks at each object once, for what dates from before the blob store or its key was configured,
// and again whenever a further chunk has been found lost.
Task<> GarbageCollector::back_up_new(const Inventory& inventory, const WantedObjects& wanted) {
  std::set<std::string> suspects = co_await offload([&] { return deps_.remote->suspects(); });
  std::set<std::string> before = std::exchange(backed_up_, {});
  if (!std::ranges::includes(suspects_, suspects)) before.clear();
  suspects_ = std::move(suspects);

  std::vector<ObjectId> ids;
  ids.reserve(wanted.snapshots.size() + wanted.images.size());
  for (const SnapshotId& id : wanted.snapshots) ids.push_back({ObjectKind::snapshots, id.str()});
  for (const auto& [digest, org] : wanted.images) ids.push_back({ObjectKind::images, digest});
  for (const ObjectId& id : ids) {
    if (!inventory.objects.contains(id)) continue;
    if (!before.contains(id.text())) {
      // Waiting for an object's lock could take as long as someone's upload or download.
      if (deps_.core.objects.is_leased(id)) continue;
      co_await back_up(id, wanted);
    }
    backed_up_.insert(id.text());
  }
  for (const RecordingPart& part : wanted.recordings) {
    const ObjectId id{ObjectKind::recordings, part.id.str()};
    if (!part.is_sealed || !inventory.objects.contains(id)) continue;
    if (!before.contains(id.text())) co_await deps_.recordings.back_up(part);
    backed_up_.insert(id.text());
  }
  for (const Volume& volume : wanted.volumes) {
    // A volume that has moved to another node may have left an outdated file here.
    if (volume.generation == 0 || volume.stored_generation != volume.generation ||
        (volume.node_id && volume.node_id != wanted.node))
      continue;
    const std::string entry = VolumeFiles::entry_of(volume, volume.generation);
    if (!before.contains(entry)) co_await back_up_volume(volume);
    backed_up_.insert(entry);
  }
}

// A failure of the blob store ends the pass, which is then retried. Any other is the object's own.
Task<bool> GarbageCollector::back_up(const ObjectId& id, const WantedObjects& wanted) {
  const ObjectStore::Lease object = deps_.core.objects.lease_without_use(id);
  if (!object.exists()) co_return false;
  try {
    if (id.kind == ObjectKind::snapshots) co_return co_await deps_.snapshots.back_up(object);
    co_return co_await deps_.images.back_up(object, wanted.images.at(id.name));
  } catch (const Error& error) {
    if (error.code() == Code::unavailable) throw;
    log::warn("cannot copy ", id.text(), " to the blob store: ", error.what());
  }
  co_return false;
}

Task<> GarbageCollector::back_up_volume(const Volume& volume) {
  using enum RemoteStore::State;
  const std::string entry = VolumeFiles::entry_of(volume, volume.generation);
  const auto state = co_await offload([&] { return deps_.remote->state_of(entry); });
  if (state == whole || state == unreadable) co_return;
  co_await deps_.volumes.store(volume, [&] { return deps_.control_plane.ask(IsAtRest{volume}); });
}

Task<bool> GarbageCollector::collect_in_remote(bool removes_entries) {
  RemoteStore& remote = *deps_.remote;
  if (removes_entries) {
    const std::set<std::string> entries = co_await offload([&] {
      std::set<std::string> names = remote.list();
      for (std::string& item : remote.legacy().list()) names.insert(std::move(item));
      return names;
    });
    const WantedObjects wanted = co_await deps_.control_plane.ask(AskWanted{});
    co_await offload([&] { remove_unwanted_entries(remote, entries, wanted); });
  }
  // A sweep lists every chunk. Without known garbage, it runs now and then to find lost chunks.
  if (!remote.take_garbage_flag() && !(removes_entries && now() >= next_sweep_)) co_return true;
  next_sweep_ = {};
  const bool is_done = co_await offload([&] {
    const bool has_swept_all = remote.sweeper().sweep();
    remote.legacy().sweep();
    return has_swept_all;
  });
  if (is_done) next_sweep_ = now() + 1h;
  co_return is_done;
}

}  // namespace space::node
