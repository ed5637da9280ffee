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

// Volumes, and who may have them: one sandbox that writes, or any number that read. A sandbox has
// its volumes from its create until it stops, fails or is deleted, and takes them again when it
// starts.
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
  // For a caller who has shown a token of the volume's own.
  Task<std::optional<Listed>> find(VolumeId id);
  Task<std::vector<Listed>> list(OrgId org, std::string after, size_t limit);
  Task<Receipt> remove(OrgId org, RequestKey key, std::string id_or_name);

  // Makes those that a create asks for by size.
  static void create_requested(store::Records& records, const OrgId& org,
                               std::vector<VolumeMount>& mounts);
  // For a sandbox that has just been admitted.
  static void reserve(store::Records& records, const Sandbox& sandbox);
  // Draws it to the node of its volumes, and holds it there if one cannot move.
  Task<> constrain_placement(const Sandbox& sandbox, PlacementRequest& placement);
  // For one that is about to boot on `node`.
  Task<std::vector<runtime::Drive>> attach(Sandbox sandbox, Node node);
  // No one has written to it since it was read, or is writing.
  static bool is_quiescent(store::Records& records, const Volume& volume);

  // Stores the volumes that have been let go of, and removes the files of deleted ones.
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
