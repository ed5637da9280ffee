#pragma once

#include <optional>
#include <vector>

#include "base/periodic_task.hpp"
#include "control/accounts/quotas.hpp"
#include "control/bus.hpp"
#include "control/idempotency.hpp"
#include "control/nodes/fleet.hpp"
#include "store/store.hpp"

namespace space::control {

// Manages volumes and their mounts. A volume can be mounted by one sandbox for writing, or by any
// number for reading. A sandbox holds its volumes from its create until it stops, fails or is
// deleted, and takes them again when it starts.
class Volumes {
 public:
  struct Listed {
    Volume volume;
    std::vector<VolumeUser> users;
  };

  Volumes(store::Store& store, Bus& bus, Fleet& fleet, const Quotas& quotas)
      : store_(store), bus_(bus), fleet_(fleet), quotas_(quotas) {}

  Task<Receipt> create(OrgId org, RequestKey key, std::optional<std::string> name,
                       int64_t size_gib);
  Task<Listed> get(OrgId org, std::string id_or_name);
  // Finds a volume in any organisation. Use it only for a caller who has presented that volume's
  // own token.
  Task<std::optional<Listed>> find(VolumeId id);
  Task<std::vector<Listed>> list(OrgId org, std::string after, size_t limit);
  Task<Receipt> remove(OrgId org, RequestKey key, std::string id_or_name);

  // Creates a volume for each mount that gives a size instead of an id, and fills in the new id.
  static void create_requested(store::Records& records, const OrgId& org,
                               std::vector<VolumeMount>& mounts);
  // Records a newly admitted sandbox as a user of its volumes. Throws if another sandbox's mount
  // conflicts.
  static void reserve(store::Records& records, const Sandbox& sandbox);
  // Makes `placement` prefer the node that has the sandbox's volumes, or require that node if a
  // volume cannot move.
  Task<> constrain_placement(const Sandbox& sandbox, PlacementRequest& placement);
  // Makes the sandbox's volumes available on `node`, where it is about to boot, and returns them as
  // drives.
  Task<std::vector<runtime::Drive>> attach(Sandbox sandbox, Node node);
  // Whether no sandbox has the volume mounted for writing, and none has had since `volume` was read
  // from the store.
  static bool is_quiescent(store::Records& records, const Volume& volume);

  // Uploads changed volumes to the blob store once they have no writer, and removes the files of
  // deleted volumes. Runs until cancelled.
  Task<> run();
  void request_collection() { bus_.send(Topic::volumes); }

 private:
  Task<> store_and_collect();
  Task<> move(const Sandbox& sandbox, const VolumeMount& mount, const Location& node);

  store::Store& store_;
  Bus& bus_;
  Fleet& fleet_;
  const Quotas& quotas_;
  Semaphore moving_{1};
};

}  // namespace space::control
