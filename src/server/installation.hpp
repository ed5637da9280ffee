#pragma once

#include <optional>

#include "control/accounts/accounts.hpp"
#include "control/accounts/secret_store.hpp"
#include "control/core.hpp"
#include "server/options.hpp"

namespace space::server {

// The records and keys that all servers of one installation share. With SQLite its authorities are
// files in the data folder. With PostgreSQL they are in the vault.
class Installation {
 public:
  static constexpr const char* kDatabaseFile = "space.db";
  // What `space migrate` leaves in its place.
  static constexpr const char* kMovedFile = "space.db.moved";

  // A folder with sandboxes in it remembers whose they are. To another installation they would look
  // like strays, to be removed.
  static std::string cluster_id_of(const fs::path& data_dir);
  void claim_folder() const;

  // Throws, naming the setting, if the database cannot be used.
  Installation(fs::path folder, const ServerOptions& given);
  // On first start, makes the keys and the first admin. What follows is of use only afterwards.
  Task<> open();

  // "root-ca.pem" for guests, "server-ca.pem" for clients, "cluster-ca.pem" for the servers.
  Task<http::Certificate> authority(std::string name);
  control::CoreSettings core_settings() const;

  const fs::path data_dir;
  const ServerOptions& options;
  const std::string location;
  store::Store store{location};
  control::SecretSealer sealer;
  control::SecretStore secret_store{store, sealer};
  control::Accounts accounts;
  std::optional<http::Certificate> root;
  std::string first_key;  // Good for every API.
};

}  // namespace space::server
