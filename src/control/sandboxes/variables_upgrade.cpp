#include "control/sandboxes/variables_upgrade.hpp"

#include "base/log.hpp"
#include "control/idempotency.hpp"
#include "store/migrations.hpp"
#include "store/store.hpp"

namespace space::control {

using store::Records;
using store::referenced;

namespace {

// The setting that names the upgrade's next step: "encrypt", "vacuum" or "done". A schema migration
// adds it only to a database that was already in use, so a new database does not have it.
constexpr const char* kUpgradeStep = "variables upgrade";

void encrypt_records(Records& records, const SecretSealer& sealer) {
  for (const SandboxId& id : records.sandboxes.ids_with_plaintext_env()) {
    Sandbox sandbox = referenced(records.sandboxes.find(id));
    sandbox.sealed_env = sealer.seal_variables(sandbox.org_id, std::exchange(sandbox.spec.env, {}));
    records.sandboxes.save(sandbox);
  }
  for (const SnapshotId& id : records.snapshots.ids_with_plaintext_env()) {
    Snapshot snapshot = referenced(records.snapshots.find(id));
    const Environment env = std::exchange(snapshot.spec.value().env, {});
    if (!snapshot.has_expired(now()))
      snapshot.sealed_env = sealer.seal_variables(snapshot.org_id, env);
    records.snapshots.save(snapshot);
  }
  for (const SessionId& id : records.sessions.ids_with_plaintext_env()) {
    Session session = referenced(records.sessions.find(id));
    const Environment env = std::exchange(session.spec.command.value().env, {});
    if (session.state == SessionState::pending &&
        referenced(records.sandboxes.find(session.sandbox_id)).state != SandboxState::deleted)
      session.sealed_env = sealer.seal_variables(session.org_id, env);
    records.sessions.save(session);
  }
  for (store::IdempotencyKey& key : records.idempotency.keys_of_creates()) {
    convert_to_keyed(sealer, key);
    records.idempotency.save_key(key);
  }
}

}  // namespace

void encrypt_stored_variables(const std::string& location, const SecretSealer& sealer) {
  const std::unique_ptr<store::Connection> db = store::open_database(location);
  store::migrate(*db);
  Records records{*db};
  // The step is read under the write lock, because several servers may start at once.
  db->begin(store::Connection::Access::write);
  if (records.settings.find(kUpgradeStep) == "encrypt") {
    encrypt_records(records, sealer);
    records.settings.save(kUpgradeStep, "vacuum");
  }
  db->run_script("COMMIT");
  if (records.settings.find(kUpgradeStep) != "vacuum") return;
  try {
    db->vacuum();
    records.settings.save(kUpgradeStep, "done");
  } catch (const Error& error) {
    // A vacuum needs room for a copy of the database, and a nearly full disk must not keep the
    // server from starting.
    log::warn(
        "the database's files may still hold variables in the clear, and the next start "
        "tries again to erase them: ",
        error.what());
  }
}

}  // namespace space::control
