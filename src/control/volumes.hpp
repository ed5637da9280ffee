#pragma once

#include <optional>
#include <vector>

#include "base/chore.hpp"
#include "control/idempotency.hpp"
#include "control/quotas.hpp"
#include "store/store.hpp"
#include "worker/volume_files.hpp"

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

  Volumes(store::Store& store, worker::VolumeFiles& files, const Quotas& quotas)
      : store_(store), files_(files), quotas_(quotas) {}

  Task<Receipt> create(OrgId org, RequestKey key, std::optional<std::string> name,
                       int64_t size_gib);
  Task<Listed> get(OrgId org, std::string id_or_name);
  // For a caller who has shown a token of the volume's own.
  Task<std::optional<Listed>> find(VolumeId id);
  Task<std::vector<Listed>> list(OrgId org, std::string after, size_t limit);
  Task<Receipt> remove(OrgId org, RequestKey key, std::string id_or_name);

  // Makes those that a create asks for by size.
  static void make_new(store::Records& records, const OrgId& org, std::vector<VolumeMount>& mounts);
  // For a sandbox that has just been admitted.
  static void reserve(store::Records& records, const Sandbox& sandbox);
  // For one that is about to boot.
  Task<std::vector<runtime::Drive>> attach(Sandbox sandbox, bool is_vm);

  // Stores the volumes that have been let go of, and removes the files of deleted ones.
  Task<> run();
  void tidy() { chore_.wake(); }

 private:
  Task<> store_and_collect();
  Task<bool> is_at_rest(Volume volume);

  store::Store& store_;
  worker::VolumeFiles& files_;
  const Quotas& quotas_;
  Chore chore_;
};

}  // namespace space::control
