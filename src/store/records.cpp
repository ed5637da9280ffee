#include "store/records.hpp"

#include "model/network_policy.hpp"
#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Cluster> kCluster{"cluster"};
const Table<Org> kOrgs{"orgs"};
const Table<User> kUsers{"users"};
const Table<AuditEvent> kAuditEvents{"audit_events"};
const Table<Login> kLogins{"logins", "token_hash"};
const Table<ApiKey> kKeys{"api_keys"};
const Table<Sandbox> kSandboxes{"sandboxes"};
const Table<Operation> kOperations{"operations"};
const Table<OperationEvent> kEvents{"operation_events", "operation_id, sequence"};
const Table<Receipt> kReceipts{"receipts"};
const Table<Snapshot> kSnapshots{"snapshots"};
const Table<Credential> kCredentials{"credentials"};
const Table<FirewallRule> kFirewallRules{"firewall_rules"};
const Table<Session> kSessions{"sessions"};
const Table<ExposedPort> kExposures{"exposures", "sandbox_id, port"};
const Table<IdempotencyKey> kIdempotencyKeys{"idempotency_keys", "org_id, scope, key"};

// Every id sorts before "z".
std::string id_bound(const std::string& after) { return after.empty() ? "z" : after; }

Records::Counts count_by_state(Connection& db, std::string_view source) {
  Records::Counts counts;
  for (Row& row : run(db, cat("SELECT state, COUNT(*) FROM ", source, " GROUP BY state")))
    counts[from_cell<std::string>(row.at(0))] = from_cell<int64_t>(row.at(1));
  return counts;
}

void drop_bulk(Sandbox& sandbox) { sandbox.sealed_env.reset(); }
void drop_bulk(Session& session) {
  session.spec.command.reset();
  session.sealed_env.reset();
}

template <class SomeId>
std::vector<SomeId> with_clear_variables(Connection& db, std::string_view table) {
  return column<SomeId>(db, cat("SELECT id FROM ", table, R"( WHERE spec LIKE '%"env":{"%')"));
}

// A record's variables and arguments can take megabytes, and no listing shows them. So listings are
// read in batches, and keep none of that. `fetch` gets the last record so far, and a count.
template <class T, class Fetch>
std::vector<T> read_listing(size_t limit, const Fetch& fetch) {
  constexpr size_t kBatch = 32;
  std::vector<T> listed;
  while (listed.size() < limit) {
    const size_t count = std::min(kBatch, limit - listed.size());
    std::vector<T> batch = fetch(listed.empty() ? nullptr : &listed.back(), count);
    for (T& record : batch) drop_bulk(listed.emplace_back(std::move(record)));
    if (batch.size() < count) break;
  }
  return listed;
}

}  // namespace

void Records::save(const Cluster& cluster) { kCluster.save(db_, cluster); }
std::optional<Cluster> Records::cluster() { return kCluster.one(db_, ""); }

void Records::save(const Org& org) { kOrgs.save(db_, org); }
std::optional<Org> Records::org(const OrgId& id) { return kOrgs.one(db_, "WHERE id = ?1", id); }
std::optional<Org> Records::org_with_slug(const std::string& slug) {
  return kOrgs.one(db_, "WHERE slug = ?1", slug);
}
std::vector<Org> Records::orgs() {
  return kOrgs.all(db_, "WHERE federated_by IS NULL ORDER BY created_at");
}

void Records::save(const User& user) { kUsers.save(db_, user); }
std::optional<User> Records::user(const UserId& id) { return kUsers.one(db_, "WHERE id = ?1", id); }
std::optional<User> Records::user_with_email(const std::string& email) {
  return kUsers.one(db_, "WHERE email = ?1", email);
}
std::vector<User> Records::users_of(const OrgId& org) {
  return kUsers.all(db_, "WHERE org_id = ?1 ORDER BY created_at", org);
}
void Records::remove(const User& user) {
  end_logins_of(user);
  run(db_, "DELETE FROM api_keys WHERE created_by = ?1", user.id);
  run(db_, "DELETE FROM users WHERE id = ?1", user.id);
}

void Records::save(const AuditEvent& event) { kAuditEvents.save(db_, event); }
std::vector<AuditEvent> Records::audit_events(const Position& after, size_t limit) {
  return kAuditEvents.all(
      db_, "WHERE (created_at, id) < (?1, ?2) ORDER BY created_at DESC, id DESC LIMIT ?3",
      after.created_at, after.id, limit);
}

void Records::save(const Login& login) { kLogins.save(db_, login); }
std::optional<Login> Records::login(const std::string& token_hash) {
  return kLogins.one(db_, "WHERE token_hash = ?1", token_hash);
}
void Records::end_login(const std::string& token_hash) {
  run(db_, "DELETE FROM logins WHERE token_hash = ?1", token_hash);
}
void Records::end_logins_of(const User& user) {
  run(db_, "DELETE FROM logins WHERE user_id = ?1", user.id);
  end_tokens_without_issuer(user.org_id);
}

void Records::save(const ApiKey& key) { kKeys.save(db_, key); }
std::optional<ApiKey> Records::key(const KeyId& id) { return kKeys.one(db_, "WHERE id = ?1", id); }
std::optional<ApiKey> Records::key_with_secret(const std::string& secret_hash) {
  return kKeys.one(db_, "WHERE secret_hash = ?1", secret_hash);
}
std::vector<ApiKey> Records::keys_of(const OrgId& org) {
  return kKeys.all(db_, "WHERE org_id = ?1 ORDER BY created_at DESC", org);
}

void Records::save(const Sandbox& sandbox) {
  const std::optional<Sandbox> before = this->sandbox(sandbox.id);
  kSandboxes.save(db_, sandbox);
  add_to_tally(sandbox.org_id, ResourceUsage::of(sandbox) -
                                   (before ? ResourceUsage::of(*before) : ResourceUsage{}));
}
std::optional<Sandbox> Records::sandbox(const SandboxId& id) {
  return kSandboxes.one(db_, "WHERE id = ?1", id);
}

std::vector<Sandbox> Records::live_sandboxes(const OrgId& org, const Position& after, size_t limit,
                                             bool oldest_first) {
  const char* clause =
      oldest_first ? "WHERE org_id = ?1 AND state <> 'deleted' AND (created_at, id) > (?2, ?3) "
                     "ORDER BY created_at, id LIMIT ?4"
                   : "WHERE org_id = ?1 AND state <> 'deleted' AND (created_at, id) < (?2, ?3) "
                     "ORDER BY created_at DESC, id DESC LIMIT ?4";
  const Position start = oldest_first && after.id.empty() ? Position{Time{}, ""} : after;
  return read_listing<Sandbox>(limit, [&](const Sandbox* last, size_t count) {
    const Position from = last == nullptr ? start : Position{last->created_at, last->id.str()};
    return kSandboxes.all(db_, clause, org, from.created_at, from.id, count);
  });
}

std::vector<SandboxId> Records::unsettled_sandboxes() {
  return column<SandboxId>(
      db_,
      "SELECT id FROM (SELECT id, 1 AS turn FROM sandboxes WHERE state <> 'deleted' UNION ALL "
      "SELECT sandbox_id, 0 FROM operations WHERE completed_at IS NULL) AS found "
      "GROUP BY id ORDER BY MIN(turn)");
}

std::vector<Sandbox> Records::all_sandboxes(const std::string& after, size_t limit) {
  return read_listing<Sandbox>(limit, [&](const Sandbox* last, size_t count) {
    return kSandboxes.all(db_, "WHERE state <> 'deleted' AND id < ?1 ORDER BY id DESC LIMIT ?2",
                          last == nullptr ? id_bound(after) : last->id.str(), count);
  });
}

std::vector<Operation> Records::all_operations(const std::string& after, size_t limit) {
  return kOperations.all(db_, "WHERE id < ?1 ORDER BY id DESC LIMIT ?2", id_bound(after), limit);
}

Records::Counts Records::count_sandboxes() {
  return count_by_state(db_, "sandboxes WHERE state <> 'deleted'");
}

Records::Counts Records::count_open_operations() {
  return count_by_state(db_, "operations WHERE completed_at IS NULL");
}

void Records::save(const Operation& operation) { kOperations.save(db_, operation); }
std::optional<Operation> Records::operation(const OperationId& id) {
  return kOperations.one(db_, "WHERE id = ?1", id);
}

std::vector<Operation> Records::open_operations(const SandboxId& sandbox) {
  return kOperations.all(db_, "WHERE sandbox_id = ?1 AND completed_at IS NULL ORDER BY ordinal",
                         sandbox);
}

int64_t Records::next_ordinal(const SandboxId& sandbox) {
  return column<int64_t>(
             db_, "SELECT COALESCE(MAX(ordinal), 0) + 1 FROM operations WHERE sandbox_id = ?1",
             sandbox)
      .at(0);
}

void Records::add_event(const OperationId& operation, EventType type, const json::value& detail) {
  post(db_,
       "INSERT INTO operation_events (operation_id, sequence, type, detail, created_at) VALUES "
       "(?1, (SELECT COUNT(*) + 1 FROM operation_events WHERE operation_id = ?1), ?2, ?3, ?4)",
       operation, type, detail, now());
}

std::vector<OperationEvent> Records::events(const OperationId& operation, int64_t after,
                                            size_t limit) {
  return kEvents.all(db_, "WHERE operation_id = ?1 AND sequence > ?2 ORDER BY sequence LIMIT ?3",
                     operation, after, limit);
}

std::vector<OperationEvent> Records::events_of(const SandboxId& sandbox) {
  return kEvents.all(db_,
                     "WHERE operation_id IN (SELECT id FROM operations WHERE sandbox_id = ?1) "
                     "ORDER BY created_at, sequence",
                     sandbox);
}

void Records::save(const Snapshot& snapshot) { kSnapshots.save(db_, snapshot); }

std::optional<Snapshot> Records::snapshot(const SnapshotId& id) {
  return kSnapshots.one(db_, "WHERE id = ?1", id);
}

std::vector<Snapshot> Records::snapshots_of(const SandboxId& sandbox) {
  return kSnapshots.all(db_, "WHERE sandbox_id = ?1 ORDER BY created_at DESC, id DESC", sandbox);
}

std::vector<Snapshot> Records::standalone_snapshots(const OrgId& org) {
  return kSnapshots.all(db_,
                        "WHERE org_id = ?1 AND purpose = 'keepsake' AND expires_at IS NULL ORDER "
                        "BY created_at DESC, id DESC",
                        org);
}

size_t Records::drop_spent_snapshots(Time time) {
  return run(db_,
             "DELETE FROM snapshots WHERE expires_at <= ?1 AND NOT EXISTS "
             "(SELECT 1 FROM sandboxes WHERE snapshot_id = snapshots.id) RETURNING id",
             time)
      .size();
}

std::optional<Time> Records::next_snapshot_expiry(Time after) {
  return column<std::optional<Time>>(
             db_, "SELECT MIN(expires_at) FROM snapshots WHERE expires_at > ?1", after)
      .at(0);
}

std::set<SnapshotId> Records::wanted_snapshots() {
  const auto stored = column<SnapshotId>(db_, "SELECT id FROM snapshots");
  std::set<SnapshotId> wanted{stored.begin(), stored.end()};
  for (const auto& id :
       column<OperationId>(db_, "SELECT id FROM operations WHERE completed_at IS NULL"))
    wanted.insert(snapshot_of(id));
  return wanted;
}

void Records::save(const Session& session) { kSessions.save(db_, session); }
std::optional<Session> Records::session(const SessionId& id) {
  return kSessions.one(db_, "WHERE id = ?1", id);
}
std::optional<Session> Records::session_with_token(const std::string& token_hash) {
  return kSessions.one(db_, "WHERE token_hash = ?1", token_hash);
}

std::vector<Session> Records::sessions_of(const SandboxId& sandbox, std::optional<SessionKind> kind,
                                          const Position& after, size_t limit) {
  return read_listing<Session>(limit, [&](const Session* last, size_t count) {
    const Position from = last == nullptr ? after : Position{last->created_at, last->id.str()};
    return kSessions.all(
        db_,
        "WHERE sandbox_id = ?1 AND kind = COALESCE(?2, kind) AND (created_at, id) < (?3, ?4) "
        "ORDER BY created_at DESC, id DESC LIMIT ?5",
        sandbox, kind, from.created_at, from.id, count);
  });
}

void Records::drop_command_variables(const SandboxId& sandbox) {
  post(db_,
       "UPDATE sessions SET sealed_env = NULL WHERE sandbox_id = ?1 AND sealed_env IS NOT NULL",
       sandbox);
}

std::vector<SandboxId> Records::sandboxes_with_clear_variables() {
  return with_clear_variables<SandboxId>(db_, "sandboxes");
}
std::vector<SnapshotId> Records::snapshots_with_clear_variables() {
  return with_clear_variables<SnapshotId>(db_, "snapshots");
}
std::vector<SessionId> Records::sessions_with_clear_variables() {
  return with_clear_variables<SessionId>(db_, "sessions");
}

std::vector<IdempotencyKey> Records::idempotency_keys_of_creates() {
  return kIdempotencyKeys.all(db_,
                              "WHERE result IN (SELECT id FROM sessions UNION ALL "
                              "SELECT id FROM operations WHERE kind = 'create_sandbox')");
}

void Records::save(const ExposedPort& exposure) { kExposures.save(db_, exposure); }
std::optional<ExposedPort> Records::exposure(const SandboxId& sandbox, int64_t port) {
  return kExposures.one(db_, "WHERE sandbox_id = ?1 AND port = ?2", sandbox, port);
}
std::vector<ExposedPort> Records::exposures(const SandboxId& sandbox) {
  return kExposures.all(db_, "WHERE sandbox_id = ?1 ORDER BY port", sandbox);
}

void Records::save(const Credential& credential) { kCredentials.save(db_, credential); }

std::optional<Credential> Records::credential(const OrgId& org, const CredentialId& id) {
  return kCredentials.one(db_, "WHERE org_id = ?1 AND id = ?2", org, id);
}

std::vector<Credential> Records::credentials_of(const OrgId& org) {
  std::vector<Credential> credentials =
      kCredentials.all(db_, "WHERE org_id = ?1 ORDER BY created_at DESC, id DESC", org);
  std::erase_if(credentials, [](const Credential& credential) {
    return credential.spec.is_implicit.has_value();
  });
  return credentials;
}

std::optional<std::string> Records::user_of(const Credential& credential) {
  // The text only narrows the search, since metadata may hold the same words.
  const std::string mention = cat('%', credential.id, '%');
  const auto names_it = [&](const std::optional<json::value>& policy) {
    return policy && NetworkPolicy::of(*policy).names(credential.id);
  };
  for (const SandboxId& id : column<SandboxId>(
           db_,
           "SELECT id FROM sandboxes WHERE org_id = ?1 AND state <> 'deleted' AND spec LIKE ?2",
           credential.org_id, mention)) {
    if (names_it(sandbox(id).value().spec.network_policy)) return cat("sandbox ", id);
  }
  for (const Operation& operation :
       kOperations.all(db_, "WHERE org_id = ?1 AND completed_at IS NULL AND arguments LIKE ?2",
                       credential.org_id, mention)) {
    if (names_it(operation.arguments.network_policy)) return cat("sandbox ", operation.sandbox_id);
  }
  for (const std::string& name :
       column<std::string>(db_, "SELECT name FROM templates WHERE org_id = ?1 AND defaults LIKE ?2",
                           credential.org_id, mention)) {
    if (names_it(template_named(credential.org_id, name).value().defaults.network_policy))
      return "template " + quote(name);
  }
  return std::nullopt;
}

void Records::remove(const Credential& credential) {
  run(db_, "DELETE FROM credentials WHERE id = ?1", credential.id);
}

void Records::save(const FirewallRule& rule) { kFirewallRules.save(db_, rule); }
std::vector<FirewallRule> Records::firewall_rules() {
  return kFirewallRules.all(db_, "ORDER BY created_at");
}

bool Records::remove(const FirewallRuleId& id) {
  return !run(db_, "DELETE FROM firewall_rules WHERE id = ?1 RETURNING id", id).empty();
}

void Records::save(const Receipt& receipt) { kReceipts.save(db_, receipt); }

std::optional<Receipt> Records::receipt(const OrgId& org, const OperationId& id) {
  return kReceipts.one(db_, "WHERE org_id = ?1 AND id = ?2", org, id);
}

void Records::save(const IdempotencyKey& key) { kIdempotencyKeys.save(db_, key); }

std::optional<IdempotencyKey> Records::idempotency_key(const OrgId& org, const std::string& scope,
                                                       const std::string& key) {
  return kIdempotencyKeys.one(db_, "WHERE org_id = ?1 AND scope = ?2 AND key = ?3", org, scope,
                              key);
}

void Records::purge(Time time, Time ended_before) {
  for (const Credential& credential :
       kCredentials.all(db_, "WHERE updated_at < ?1", time - 10min)) {
    if (credential.spec.is_implicit && !user_of(credential)) remove(credential);
  }
  run(db_, "DELETE FROM audit_events WHERE created_at < ?1", time - AuditEvent::kRetention);
  run(db_, "DELETE FROM logins WHERE expires_at < ?1", time);
  run(db_, "DELETE FROM idempotency_keys WHERE expires_at < ?1", time);
  run(db_, "DELETE FROM sessions WHERE expires_at < ?1", time);
  run(db_, "DELETE FROM sandboxes WHERE state = 'deleted' AND updated_at < ?1", ended_before);
  run(db_, "DELETE FROM operations WHERE completed_at < ?1", ended_before);
  run(db_, "DELETE FROM receipts WHERE created_at < ?1", ended_before);
  run(db_, "DELETE FROM builds WHERE updated_at < ?1", ended_before);
  drop_spent_grants(time);
}

}  // namespace space::store
