#include "store/records/volumes.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Volume> kVolumes{"volumes"};
const Table<VolumeUser> kVolumeUsers{"volume_users", "volume_id, sandbox_id"};

}  // namespace

void VolumeRecords::save(const Volume& volume) { kVolumes.save(db_, volume); }

std::optional<Volume> VolumeRecords::find(const OrgId& org, const std::string& id_or_name) {
  return kVolumes.one(db_, "WHERE org_id = ?1 AND (id = ?2 OR name = ?2)", org, id_or_name);
}

std::optional<Volume> VolumeRecords::find(const VolumeId& id) {
  return kVolumes.one(db_, "WHERE id = ?1", id);
}

std::vector<Volume> VolumeRecords::list(const OrgId& org, const std::string& after, size_t limit) {
  return kVolumes.all(db_, "WHERE org_id = ?1 AND id > ?2 ORDER BY id LIMIT ?3", org, after, limit);
}

std::vector<Volume> VolumeRecords::list_all() { return kVolumes.all(db_, ""); }

void VolumeRecords::remove(const Volume& volume) {
  run(db_, "DELETE FROM volumes WHERE id = ?1", volume.id);
}

void VolumeRecords::save_user(const VolumeUser& user) { kVolumeUsers.save(db_, user); }

std::vector<VolumeUser> VolumeRecords::active_users(const Volume& volume) {
  return kVolumeUsers.all(db_,
                          "WHERE volume_id = ?1 AND (SELECT state FROM sandboxes WHERE id = "
                          "sandbox_id) NOT IN ('stopped', 'failed', 'deleted') ORDER BY sandbox_id",
                          volume.id);
}

}  // namespace space::store
