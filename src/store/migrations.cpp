#include "store/migrations.hpp"

#include <array>

#include "base/error.hpp"
#include "store/records/sandboxes.hpp"

namespace space::store {
namespace {

// The schema of version 0.1, the first release. Times are microseconds since 1970, and booleans are
// 0 or 1. A member that is a struct or a list is stored as JSON in a TEXT column (see rows.hpp).
constexpr const char* kSchema6 = R"sql(
CREATE TABLE orgs (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  slug TEXT NOT NULL UNIQUE,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  federated_by TEXT REFERENCES orgs);
CREATE INDEX subjects ON orgs (federated_by);

CREATE TABLE cluster (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  managing_org_id TEXT NOT NULL REFERENCES orgs,
  cursor_key TEXT NOT NULL,
  created_at BIGINT NOT NULL);

CREATE TABLE users (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  email TEXT NOT NULL UNIQUE,
  display_name TEXT NOT NULL,
  role TEXT NOT NULL,
  password_hash TEXT,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL);

CREATE TABLE logins (
  token_hash TEXT PRIMARY KEY,
  user_id TEXT NOT NULL REFERENCES users,
  expires_at BIGINT NOT NULL);

CREATE TABLE api_keys (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  created_by TEXT NOT NULL REFERENCES users,
  name TEXT NOT NULL,
  secret_hash TEXT NOT NULL UNIQUE,
  surfaces TEXT NOT NULL,
  last_used_at BIGINT,
  revoked_at BIGINT,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL);

CREATE TABLE audit_events (
  id TEXT PRIMARY KEY,
  created_at BIGINT NOT NULL,
  actor_id TEXT NOT NULL,
  actor_email TEXT NOT NULL,
  key_id TEXT,
  action TEXT NOT NULL,
  method TEXT NOT NULL,
  path TEXT NOT NULL,
  request_id TEXT NOT NULL,
  address TEXT NOT NULL,
  status BIGINT,
  detail TEXT NOT NULL);
CREATE INDEX audit_events_by_time ON audit_events (created_at, id);

CREATE TABLE snapshots (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  sandbox_id TEXT NOT NULL,
  purpose TEXT NOT NULL,
  name TEXT,
  size_bytes BIGINT NOT NULL,
  resources TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  expires_at BIGINT,
  spec TEXT,
  node_id TEXT,
  host TEXT);
CREATE INDEX snapshots_of_sandbox ON snapshots (sandbox_id, created_at, id);
CREATE INDEX keepsakes ON snapshots (org_id, created_at, id) WHERE purpose = 'keepsake';
CREATE INDEX snapshots_of_org ON snapshots (org_id);

CREATE TABLE sandboxes (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  spec TEXT NOT NULL,
  state TEXT NOT NULL,
  engine TEXT NOT NULL,
  template_digest TEXT,
  failure TEXT,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  snapshot_id TEXT REFERENCES snapshots,
  cpu_quota BIGINT,
  periodic TEXT,
  clocks TEXT NOT NULL DEFAULT '{}',
  held_memory_mib BIGINT,
  node_id TEXT,
  generation BIGINT NOT NULL DEFAULT 0,
  recovery TEXT);
CREATE INDEX live_sandboxes ON sandboxes (org_id, created_at, id) WHERE state <> 'deleted';
CREATE INDEX deleted_sandboxes ON sandboxes (updated_at) WHERE state = 'deleted';
CREATE INDEX sandboxes_on_snapshot ON sandboxes (snapshot_id) WHERE snapshot_id IS NOT NULL;
CREATE INDEX sandboxes_on_release ON sandboxes (template_digest) WHERE state <> 'deleted';
CREATE INDEX sandboxes_on_node ON sandboxes (node_id, state) WHERE node_id IS NOT NULL;

CREATE TABLE operations (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  sandbox_id TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
  ordinal BIGINT NOT NULL,
  kind TEXT NOT NULL,
  state TEXT NOT NULL,
  attempts BIGINT NOT NULL,
  failure TEXT,
  outcome TEXT,
  created_at BIGINT NOT NULL,
  started_at BIGINT,
  completed_at BIGINT,
  updated_at BIGINT NOT NULL,
  arguments TEXT NOT NULL DEFAULT '{}',
  origin TEXT,
  traceparent TEXT,
  UNIQUE (sandbox_id, ordinal));
CREATE INDEX open_operations ON operations (sandbox_id) WHERE completed_at IS NULL;
CREATE INDEX completed_operations ON operations (completed_at);

CREATE TABLE operation_events (
  operation_id TEXT NOT NULL REFERENCES operations ON DELETE CASCADE,
  sequence BIGINT NOT NULL,
  type TEXT NOT NULL,
  detail TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  PRIMARY KEY (operation_id, sequence));

CREATE TABLE sessions (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  sandbox_id TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
  state TEXT NOT NULL,
  kind TEXT NOT NULL,
  spec TEXT NOT NULL,
  attachments BIGINT NOT NULL,
  token_hash TEXT NOT NULL UNIQUE,
  token_expires_at BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  expires_at BIGINT NOT NULL);
CREATE INDEX sessions_of_sandbox ON sessions (sandbox_id, created_at, id);
CREATE INDEX expiring_sessions ON sessions (expires_at);

CREATE TABLE exposures (
  sandbox_id TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
  port BIGINT NOT NULL,
  visibility TEXT NOT NULL,
  is_open BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  PRIMARY KEY (sandbox_id, port));

CREATE TABLE idempotency_keys (
  org_id TEXT NOT NULL,
  scope TEXT NOT NULL,
  key TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  result TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  PRIMARY KEY (org_id, scope, key));
CREATE INDEX expiring_keys ON idempotency_keys (expires_at);

CREATE TABLE receipts (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  verb TEXT NOT NULL,
  target_type TEXT NOT NULL,
  target_id TEXT NOT NULL,
  created_at BIGINT NOT NULL);

CREATE TABLE credentials (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  spec TEXT NOT NULL,
  sealed_secret TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL);
CREATE INDEX credentials_of_org ON credentials (org_id, created_at, id);

CREATE TABLE firewall_rules (
  id TEXT PRIMARY KEY,
  org_id TEXT REFERENCES orgs,
  destination TEXT NOT NULL,
  description TEXT NOT NULL,
  created_at BIGINT NOT NULL);

CREATE TABLE templates (
  org_id TEXT NOT NULL REFERENCES orgs,
  name TEXT NOT NULL,
  description TEXT NOT NULL,
  defaults TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  PRIMARY KEY (org_id, name));

CREATE TABLE releases (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  template_name TEXT NOT NULL,
  digest TEXT NOT NULL,
  file_digest TEXT NOT NULL,
  size_bytes BIGINT NOT NULL,
  config TEXT NOT NULL,
  source TEXT NOT NULL,
  made_key TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  wanted_at BIGINT NOT NULL,
  UNIQUE (org_id, template_name, digest));
CREATE INDEX releases_by_source ON releases (org_id, source);
CREATE INDEX releases_by_key ON releases (org_id, made_key);

CREATE TABLE tags (
  org_id TEXT NOT NULL,
  template_name TEXT NOT NULL,
  name TEXT NOT NULL,
  release_id TEXT NOT NULL REFERENCES releases ON DELETE CASCADE,
  created_at BIGINT NOT NULL,
  PRIMARY KEY (org_id, template_name, name));
CREATE INDEX tags_of_release ON tags (release_id);

CREATE TABLE builds (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  template_name TEXT NOT NULL,
  state TEXT NOT NULL,
  digest TEXT,
  error TEXT,
  step BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  log TEXT NOT NULL DEFAULT '[]',
  node_id TEXT);
CREATE INDEX builds_of_template ON builds (org_id, template_name, created_at, id);

CREATE TABLE volumes (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  name TEXT,
  size_gib BIGINT NOT NULL,
  generation BIGINT NOT NULL,
  stored_generation BIGINT NOT NULL,
  written_by_vm BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  node_id TEXT,
  UNIQUE (org_id, name));

CREATE TABLE volume_users (
  volume_id TEXT NOT NULL REFERENCES volumes ON DELETE CASCADE,
  sandbox_id TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
  path TEXT NOT NULL,
  read_only BIGINT NOT NULL,
  PRIMARY KEY (volume_id, sandbox_id));
CREATE INDEX volumes_of_sandbox ON volume_users (sandbox_id);

CREATE TABLE pools (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  template_name TEXT NOT NULL,
  digest TEXT NOT NULL,
  size TEXT NOT NULL,
  target_ready_slots BIGINT NOT NULL,
  pace TEXT NOT NULL,
  enabled BIGINT NOT NULL,
  managed_by TEXT NOT NULL,
  claimed_slots BIGINT NOT NULL,
  problem TEXT,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL);

CREATE TABLE pool_policies (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  template_name TEXT NOT NULL,
  size TEXT NOT NULL,
  min_ready_slots BIGINT NOT NULL,
  max_ready_slots BIGINT NOT NULL,
  retain_releases BIGINT NOT NULL,
  pace TEXT NOT NULL,
  enabled BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL);

CREATE TABLE base_policies (
  org_id TEXT NOT NULL REFERENCES orgs,
  template_name TEXT NOT NULL,
  ensure BIGINT NOT NULL,
  resources TEXT NOT NULL,
  updated_at BIGINT NOT NULL,
  PRIMARY KEY (org_id, template_name));

CREATE TABLE slots (
  id TEXT PRIMARY KEY,
  pool_id TEXT,
  digest TEXT NOT NULL,
  vcpu BIGINT NOT NULL,
  memory_mib BIGINT NOT NULL,
  disk_mib BIGINT NOT NULL,
  is_ready BIGINT NOT NULL,
  node_id TEXT,
  created_at BIGINT NOT NULL);
CREATE INDEX slots_of_release ON slots (digest);

CREATE TABLE quotas (
  org_id TEXT PRIMARY KEY REFERENCES orgs,
  quota TEXT NOT NULL);

CREATE TABLE tallies (
  org_id TEXT PRIMARY KEY,
  sandboxes BIGINT NOT NULL,
  starting BIGINT NOT NULL,
  vcpu BIGINT NOT NULL,
  memory_mib BIGINT NOT NULL,
  storage_mib BIGINT NOT NULL);

CREATE TABLE nodes (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  address TEXT NOT NULL,
  host TEXT NOT NULL,
  report TEXT NOT NULL,
  state TEXT NOT NULL,
  is_cordoned BIGINT NOT NULL,
  is_draining BIGINT NOT NULL,
  is_terminated BIGINT NOT NULL,
  heartbeats BIGINT NOT NULL,
  heartbeat_at BIGINT NOT NULL,
  created_at BIGINT NOT NULL);

CREATE TABLE settings (
  name TEXT PRIMARY KEY,
  value TEXT NOT NULL);
)sql";

// Adds encrypted environment variables, the issuers of tokens, what images and snapshots share, new
// fields of sandboxes and operations, the search index, command history, events and webhooks.
constexpr const char* kUpgradeTo7 = R"sql(
ALTER TABLE sandboxes ADD COLUMN automatic_failure TEXT;
ALTER TABLE sandboxes ADD COLUMN last_rollback TEXT;
ALTER TABLE sandboxes ADD COLUMN preemption TEXT;
ALTER TABLE operations ADD COLUMN waiting_for TEXT;

ALTER TABLE releases ADD COLUMN layers TEXT NOT NULL DEFAULT '[]';
ALTER TABLE snapshots ADD COLUMN ancestors TEXT NOT NULL DEFAULT '[]';
ALTER TABLE snapshots ADD COLUMN parent_id TEXT;
ALTER TABLE snapshots ADD COLUMN origin_id TEXT;
ALTER TABLE snapshots ADD COLUMN shared_bytes BIGINT NOT NULL DEFAULT 0;
CREATE INDEX snapshots_by_parent ON snapshots (parent_id);
CREATE INDEX snapshots_by_origin ON snapshots (origin_id);

ALTER TABLE sandboxes ADD COLUMN sealed_env TEXT;
ALTER TABLE snapshots ADD COLUMN sealed_env TEXT;
ALTER TABLE sessions ADD COLUMN sealed_env TEXT;
ALTER TABLE sessions ADD COLUMN sealed_command TEXT;
INSERT INTO settings SELECT 'variables upgrade', 'encrypt' FROM cluster;

CREATE TABLE sandbox_terms (
  term TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  sandbox_id TEXT NOT NULL,
  PRIMARY KEY (term, created_at, sandbox_id));

CREATE TABLE recording_parts (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  name TEXT NOT NULL,
  node_id TEXT,
  is_sealed BIGINT NOT NULL,
  size_bytes BIGINT NOT NULL,
  exchanges BIGINT NOT NULL,
  created_at BIGINT NOT NULL);
CREATE INDEX recording_parts_by_name ON recording_parts (org_id, name);

ALTER TABLE sandboxes ADD COLUMN forked_from TEXT;
ALTER TABLE sandboxes ADD COLUMN announced_state TEXT;
UPDATE sandboxes SET announced_state = state WHERE state <> 'creating';

CREATE TABLE commands (
  sandbox_id TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
  number BIGINT NOT NULL,
  id TEXT NOT NULL,
  bytes_so_far BIGINT NOT NULL,
  started_at BIGINT NOT NULL,
  ended_at BIGINT,
  sealed TEXT NOT NULL,
  PRIMARY KEY (sandbox_id, number));
CREATE INDEX commands_by_id ON commands (sandbox_id, id, number);
CREATE INDEX commands_by_size ON commands (sandbox_id, bytes_so_far);
CREATE INDEX running_commands ON commands (sandbox_id) WHERE ended_at IS NULL;

CREATE TABLE events (
  org_id TEXT NOT NULL REFERENCES orgs,
  sequence BIGINT NOT NULL,
  id TEXT NOT NULL,
  type TEXT NOT NULL,
  sandbox_id TEXT,
  data TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  e2b_type TEXT,
  e2b_template_id TEXT,
  PRIMARY KEY (org_id, sequence));
CREATE INDEX events_of_sandbox ON events (sandbox_id, sequence);

CREATE TABLE webhooks (
  id TEXT PRIMARY KEY,
  org_id TEXT NOT NULL REFERENCES orgs,
  url TEXT NOT NULL,
  name TEXT NOT NULL,
  types TEXT NOT NULL,
  is_enabled BIGINT NOT NULL,
  is_e2b BIGINT NOT NULL,
  sealed_secret TEXT NOT NULL,
  position BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL);

CREATE TABLE deliveries (
  id TEXT PRIMARY KEY,
  webhook_id TEXT NOT NULL REFERENCES webhooks ON DELETE CASCADE,
  sequence BIGINT NOT NULL,
  event_id TEXT NOT NULL,
  event_type TEXT NOT NULL,
  body TEXT NOT NULL,
  state TEXT NOT NULL,
  attempts BIGINT NOT NULL,
  last_attempt TEXT,
  next_attempt_at BIGINT,
  created_at BIGINT NOT NULL);
CREATE INDEX deliveries_of_webhook ON deliveries (webhook_id, sequence);
CREATE INDEX pending_deliveries ON deliveries (webhook_id, next_attempt_at)
  WHERE next_attempt_at IS NOT NULL;

CREATE TABLE egress_logs (sandbox_id TEXT PRIMARY KEY, entries TEXT NOT NULL);

CREATE TABLE token_grants (
  resource_id TEXT NOT NULL, issuer TEXT NOT NULL, PRIMARY KEY (resource_id, issuer));
ALTER TABLE sessions ADD COLUMN issuer TEXT NOT NULL DEFAULT '';

-- Version 0.1 did not record which key fetched a token. So existing tokens stay valid only for the
-- sandboxes and volumes during whose life no key of their organisation was revoked, and no user was
-- deleted.
INSERT INTO token_grants
SELECT owned.id, '' FROM (
  SELECT id, org_id, created_at FROM sandboxes WHERE state <> 'deleted'
  UNION ALL SELECT id, org_id, created_at FROM volumes) AS owned
JOIN orgs ON orgs.id = owned.org_id
WHERE NOT EXISTS (
  SELECT 1 FROM api_keys
  WHERE api_keys.org_id IN (orgs.id, orgs.federated_by) AND revoked_at >= owned.created_at)
AND owned.created_at > (
  SELECT COALESCE(MAX(created_at), 0) FROM audit_events
  WHERE action = 'deleteUser' AND COALESCE(status, 204) = 204);
)sql";

void index_sandboxes(Connection& db) { SandboxRecords{db}.build_index(); }

// The versions before 6 were never released.
constexpr std::array kMigrations{Migration{6, kSchema6},
                                 Migration{7, kUpgradeTo7, index_sandboxes}};

// The `migrations` table has one row for each version from 1 up to the database's current one.
void apply_missing(Connection& connection, std::span<const Migration> history) {
  connection.run_script("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)");
  const auto rows = connection.run("SELECT COALESCE(MAX(version), 0) FROM migrations", {});
  int64_t version = std::get<int64_t>(rows.at(0).at(0));
  if (version > history.back().version) {
    throw Error(Code::failed_precondition, "the database has schema version ", version,
                " and this binary knows up to ", history.back().version, ": upgrade this binary");
  }
  if (version > 0 && version < history.front().version) {
    throw Error(Code::failed_precondition, "the database has schema version ", version,
                ", from before the first release, and this binary upgrades only version ",
                history.front().version, " and later: start with a new data folder or database");
  }
  const int64_t found_version = version;
  for (const Migration& migration : history) {
    if (migration.version <= version) continue;
    connection.run_script(connection.adapt_schema(migration.sql).c_str());
    while (version < migration.version)
      connection.run("INSERT INTO migrations VALUES (?1)", Row{++version});
  }
  for (const Migration& migration : history) {
    if (migration.version > found_version && migration.backfill != nullptr)
      migration.backfill(connection);
  }
}

}  // namespace

std::span<const Migration> migrations() { return kMigrations; }

void migrate(Connection& connection, std::span<const Migration> history) {
  connection.begin(Connection::Access::write);
  try {
    apply_missing(connection, history);
    connection.run_script("COMMIT");
  } catch (const Error&) {
    if (connection.in_transaction()) connection.run_script("ROLLBACK");
    throw;
  }
}

}  // namespace space::store
