#pragma once

#include <optional>

#include "control/accounts/accounts.hpp"
#include "control/accounts/secret_store.hpp"
#include "control/core.hpp"
#include "server/options.hpp"

namespace space::server {

// The database, keys and certificate authorities that all servers of one installation share. With
// SQLite the authorities are files in the data folder. With PostgreSQL they are in the database's
// SecretStore.
class Installation {
 public:
  static constexpr const char* kDatabaseFile = "space.db";
  // `space migrate` renames the SQLite file to this name.
  static constexpr const char* kMovedFile = "space.db.moved";

  // Returns the cluster id that `claim_folder` wrote to the data folder, or "" if there is none.
  // The id keeps another installation from using the folder and deleting its sandboxes as orphans.
  static std::string cluster_id_of(const fs::path& data_dir);
  void claim_folder() const;

  // Opens the database. Throws an error that names the setting at fault if that fails.
  Installation(fs::path folder, const ServerOptions& given);
  // Loads the keys, or on first start creates them and the first admin. Call it before using `root`
  // and `first_key`.
  Task<> open();

  // Returns a certificate authority, which is created on first use. Guests trust "root-ca.pem", API
  // clients trust "server-ca.pem", and a cluster's servers trust "cluster-ca.pem".
  Task<http::Certificate> authority(std::string name);
  control::CoreSettings core_settings(std::vector<int64_t> own_ports = {}) const;

  const fs::path data_dir;
  const ServerOptions& options;
  // The SQLite file's path, or the PostgreSQL URL.
  const std::string location;
  store::Store store{location};
  control::SecretSealer sealer;
  control::SecretStore secret_store{store, sealer};
  control::Accounts accounts;
  // The authority that guests trust, "root-ca.pem".
  std::optional<http::Certificate> root;
  // The first admin's API key, which is valid for every API.
  std::string first_key;
};

}  // namespace space::server
