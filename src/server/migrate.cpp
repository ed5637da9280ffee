#include "server/migrate.hpp"

#include "control/sandboxes/variables_upgrade.hpp"
#include "server/data_dir.hpp"
#include "server/egress_setup.hpp"
#include "server/installation.hpp"
#include "store/transfer.hpp"

namespace space::server {

Task<int64_t> migrate(fs::path data_dir, ServerOptions options) {
  const fs::path file = data_dir / Installation::kDatabaseFile;
  if (!fs::exists(file))
    throw Error(Code::not_found, "there is no ", file, " to move: check --data-dir");
  const DataDirLock lock{data_dir};
  // Sandbox variables are encrypted before the copy, so that neither PostgreSQL nor the old SQLite
  // file holds them in plain text.
  control::encrypt_stored_variables(file, open_secret_sealer(options.egress, data_dir));
  const int64_t count =
      store::transfer(*store::open_sqlite(file), *store::open_postgres(options.database_url));
  fs::rename(file, data_dir / Installation::kMovedFile);
  sync_path(data_dir);
  // Copy the certificate authorities from the data folder into the database, so that servers with
  // other data folders use the same ones.
  Installation installation{lock.path(), options};
  co_await installation.open();
  installation.claim_folder();
  co_await installation.authority("server-ca.pem");
  co_return count;
}

}  // namespace space::server
