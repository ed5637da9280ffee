#include "control/volumes/volumes.hpp"

#include <algorithm>
#include <utility>

namespace space::control {

using store::Records;

namespace {

Volume require_volume(Records& records, const OrgId& org, const std::string& id_or_name) {
  if (auto volume =
          records.volumes.find(org, is_uuid(id_or_name) ? to_lower(id_or_name) : id_or_name))
    return *volume;
  throw Error(Code::not_found, "there is no volume ", quote(id_or_name));
}

Error in_use(const VolumeUser& user) {
  return Error(Code::conflict, "volume ", user.volume_id, " is in use: sandbox ", user.sandbox_id,
               " has it to ", user.read_only ? "read" : "write")
      .with("reason", "volume_in_use");
}

Volume require_free(Records& records, const Sandbox& sandbox, const VolumeMount& mount) {
  Volume volume = require_volume(records, sandbox.org_id, mount.volume_id.str());
  for (const VolumeUser& user : records.volumes.active_users(volume)) {
    if (user.sandbox_id != sandbox.id && !(user.read_only && mount.read_only)) throw in_use(user);
  }
  return volume;
}

// Whether the volume can move to another node. Its latest state must be in the blob store, and no
// other sandbox may be using it on its present node.
bool can_move(Records& records, const Sandbox& sandbox, const Volume& volume) {
  return volume.stored_generation == volume.generation &&
         std::ranges::all_of(records.volumes.active_users(volume), [&](const VolumeUser& user) {
           return user.sandbox_id == sandbox.id ||
                  store::referenced(records.sandboxes.find(user.sandbox_id)).state ==
                      SandboxState::creating;
         });
}

Volume add_volume(Records& records, const OrgId& org, const std::optional<std::string>& name,
                  int64_t size_gib) {
  constexpr size_t kMaxVolumes = 10'000;
  const Volume volume{.id = VolumeId::generate(),
                      .org_id = org,
                      .name = name,
                      .size_gib = size_gib,
                      .created_at = now()};
  validate(volume);
  if (name && records.volumes.find(org, *name))
    throw Error(Code::conflict, "there is a volume named ", quote(*name), " already");
  if (records.volumes.list(org, "", kMaxVolumes).size() == kMaxVolumes)
    throw Error(Code::conflict, "the organisation has ", kMaxVolumes,
                " volumes, which is the limit")
        .with("reason", "volume_capacity");
  records.volumes.save(volume);
  return volume;
}

}  // namespace

Task<Receipt> Volumes::create(OrgId org, RequestKey key, std::optional<std::string> name,
                              int64_t size_gib) {
  co_return co_await store_.write([&](Records& records) {
    return run_once_with_receipt(records, org, key, json::array{to_json(name), size_gib},
                                 {.verb = "create", .target_type = "volume"}, [&] {
                                   validate(Volume{.name = name, .size_gib = size_gib});
                                   quotas_.require_room(records, org,
                                                        {.storage_mib = size_gib * kKiB});
                                   return add_volume(records, org, name, size_gib).id.str();
                                 });
  });
}

Task<Volumes::Listed> Volumes::get(OrgId org, std::string id_or_name) {
  co_return co_await store_.read([&](Records& records) {
    const Volume volume = require_volume(records, org, id_or_name);
    return Listed{volume, records.volumes.active_users(volume)};
  });
}

Task<std::optional<Volumes::Listed>> Volumes::find(VolumeId id) {
  co_return co_await store_.read([&](Records& records) {
    const std::optional<Volume> volume = records.volumes.find(id);
    return volume ? std::optional{Listed{*volume, records.volumes.active_users(*volume)}}
                  : std::nullopt;
  });
}

Task<std::vector<Volumes::Listed>> Volumes::list(OrgId org, std::string after, size_t limit) {
  co_return co_await store_.read([&](Records& records) {
    std::vector<Listed> listed;
    for (const Volume& volume : records.volumes.list(org, after, limit))
      listed.push_back({volume, records.volumes.active_users(volume)});
    return listed;
  });
}

Task<Receipt> Volumes::remove(OrgId org, RequestKey key, std::string id_or_name) {
  Receipt receipt = co_await store_.write([&](Records& records) {
    return run_once_with_receipt(
        records, org, key, to_json(id_or_name), {.verb = "delete", .target_type = "volume"}, [&] {
          const Volume volume = require_volume(records, org, id_or_name);
          if (const auto users = records.volumes.active_users(volume); !users.empty())
            throw in_use(users[0]);
          records.volumes.remove(volume);
          return volume.id.str();
        });
  });
  request_collection();
  co_return receipt;
}

void Volumes::create_requested(Records& records, const OrgId& org,
                               std::vector<VolumeMount>& mounts) {
  for (VolumeMount& mount : mounts) {
    if (const auto size = std::exchange(mount.new_size_gib, std::nullopt))
      mount.volume_id = add_volume(records, org, {}, *size).id;
  }
}

void Volumes::reserve(Records& records, const Sandbox& sandbox) {
  for (const VolumeMount& mount : sandbox.spec.mounts())
    records.volumes.save_user(VolumeUser{require_free(records, sandbox, mount).id, sandbox.id,
                                         mount.path, mount.read_only});
}

Task<> Volumes::constrain_placement(const Sandbox& sandbox, PlacementRequest& placement) {
  if (!sandbox.spec.volume_mounts) co_return;
  co_await store_.read([&](Records& records) {
    for (const VolumeMount& mount : sandbox.spec.mounts()) {
      const Volume volume = require_volume(records, sandbox.org_id, mount.volume_id.str());
      // Only a fresh boot can take its volumes to another node, because a machine that is restored
      // from a snapshot already has the volume's file open.
      Location& constraint =
          sandbox.state == SandboxState::starting && can_move(records, sandbox, volume)
              ? placement.preferred
              : placement.required;
      if (!constraint) constraint = volume.node_id;
    }
  });
}

Task<> Volumes::move(const Sandbox& sandbox, const VolumeMount& mount, const Location& node) {
  const Semaphore::Permit permit = co_await moving_.acquire();
  const auto movable = [&](Records& records) {
    Volume volume = require_free(records, sandbox, mount);
    if (volume.node_id && volume.node_id != node && !can_move(records, sandbox, volume))
      throw Error(Code::unavailable, "volume ", volume.id,
                  " is in use on another node, or is not yet in the blob store");
    return volume;
  };
  const Volume volume = co_await store_.read(movable);
  if (volume.node_id == node) co_return;
  if (volume.node_id) co_await fleet_.ask(node, node::DropVolume{volume.id});
  // A volume with no recorded node may date from before the server became a cluster, and then
  // exists on only one node. This call throws unless `node` can provide it.
  if (!volume.node_id) co_await fleet_.ask(node, node::ProvideVolume{volume, mount});
  co_await store_.write([&](Records& records) {
    Volume moved = movable(records);
    moved.node_id = node;
    records.volumes.save(moved);
  });
}

Task<std::vector<runtime::Drive>> Volumes::attach(Sandbox sandbox, Node node) {
  const bool is_vm = node.host.engine != Engine::gvisor;
  std::vector<runtime::Drive> drives;
  for (const VolumeMount& mount : sandbox.spec.mounts()) {
    co_await move(sandbox, mount, node.location());
    const Volume volume = co_await store_.read(
        [&](Records& records) { return require_free(records, sandbox, mount); });
    if (volume.written_by_vm && !is_vm)
      throw Error(Code::failed_precondition, "a VM has written to volume ", volume.id,
                  ", so the host must not mount it for gVisor");
    drives.push_back(co_await fleet_.ask(node.location(), node::ProvideVolume{volume, mount}));
    if (mount.read_only) continue;
    co_await store_.write([&](Records& records) {
      Volume written = require_free(records, sandbox, mount);
      ++written.generation;
      written.written_by_vm |= is_vm;
      records.volumes.save(written);
    });
  }
  co_return drives;
}

Task<> Volumes::run() {
  PeriodicTask task;
  const Bus::Subscription garbage =
      bus_.listen(Topic::volumes, [&](std::string_view) { task.wake(); });
  co_await task.run("tidying volumes", [this] { return store_and_collect(); });
}

bool Volumes::is_quiescent(Records& records, const Volume& volume) {
  const std::optional<Volume> stored = records.volumes.find(volume.org_id, volume.id.str());
  return stored && stored->generation == volume.generation &&
         std::ranges::all_of(records.volumes.active_users(volume), &VolumeUser::read_only);
}

Task<> Volumes::store_and_collect() {
  const auto unstored = co_await store_.read([](Records& records) {
    std::vector<Volume> volumes = records.volumes.list_all();
    std::erase_if(volumes, [&](const Volume& volume) {
      return volume.stored_generation == volume.generation ||
             records.nodes.is_lost(volume.node_id) || !is_quiescent(records, volume);
    });
    return volumes;
  });
  for (const Volume& volume : unstored) {
    if (!fleet_.is_node(volume.node_id)) continue;
    if (!co_await fleet_.ask(volume.node_id, node::StoreVolume{volume})) continue;
    co_await store_.write([&](Records& records) {
      std::optional<Volume> stored = records.volumes.find(volume.org_id, volume.id.str());
      if (!stored) return;
      stored->stored_generation = volume.generation;
      records.volumes.save(*stored);
    });
  }
  co_await fleet_.collect(/*in_remote_too=*/true);
}

}  // namespace space::control
