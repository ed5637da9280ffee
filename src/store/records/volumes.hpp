#pragma once

#include "model/volume.hpp"

namespace space::store {

class Connection;

// Queries on volumes, and on which sandboxes mount them.
class VolumeRecords {
 public:
  explicit VolumeRecords(Connection& db) : db_(db) {}

  void save(const Volume& volume);
  std::optional<Volume> find(const OrgId& org, const std::string& id_or_name);
  std::optional<Volume> find(const VolumeId& id);
  // Returns one page of the organisation's volumes in order of id, starting after the id `after`.
  std::vector<Volume> list(const OrgId& org, const std::string& after, size_t limit);
  std::vector<Volume> list_all();
  void remove(const Volume& volume);
  void save_user(const VolumeUser& user);
  // Returns the volume's mounts by sandboxes that are not stopped, failed or deleted.
  std::vector<VolumeUser> active_users(const Volume& volume);

 private:
  Connection& db_;
};

}  // namespace space::store
