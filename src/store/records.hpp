#pragma once

#include <set>

#include "model/accounts.hpp"
#include "model/audit.hpp"
#include "model/egress_records.hpp"
#include "model/node.hpp"
#include "model/operation.hpp"
#include "model/pool.hpp"
#include "model/quota.hpp"
#include "model/session.hpp"
#include "model/snapshot.hpp"
#include "model/template.hpp"

namespace space::store {

class Connection;

// Binds an Idempotency-Key to the request that first used it, and to what that request made.
struct IdempotencyKey {
  OrgId org_id;
  std::string scope;
  std::string key;
  std::string fingerprint;
  std::string result;
  Time expires_at;
};
BOOST_DESCRIBE_STRUCT(IdempotencyKey, (), (org_id, scope, key, fingerprint, result, expires_at))

// Says that a key or a login has fetched the tokens of a resource: a sandbox, a volume, or an
// organisation for its upload links.
struct TokenGrant {
  std::string resource_id;
  Issuer issuer;
};
BOOST_DESCRIBE_STRUCT(TokenGrant, (), (resource_id, issuer))

// A place in a list that runs from newest to oldest. The default lies before the newest.
struct Position {
  Time created_at = Time::max();
  std::string id;

  template <class Item>
  bool has_passed(const Item& item) const {
    return std::tie(item.created_at, item.id.str()) >= std::tie(created_at, id);
  }
};

// Every query that there is, inside one transaction. `save` inserts or replaces.
class Records {
 public:
  explicit Records(Connection& db) : db_(db) {}

  void save(const Cluster& cluster);
  std::optional<Cluster> cluster();

  void save(const Org& org);
  std::optional<Org> org(const OrgId& id);
  std::optional<Org> org_with_slug(const std::string& slug);
  std::vector<Org> orgs();  // Without those of federated subjects.

  void save(const User& user);
  std::optional<User> user(const UserId& id);
  std::optional<User> user_with_email(const std::string& email);
  std::vector<User> users_of(const OrgId& org);
  void remove(const User& user);  // With their keys and logins.

  void save(const AuditEvent& event);
  std::vector<AuditEvent> audit_events(const Position& after, size_t limit);

  void save(const Login& login);
  std::optional<Login> login(const std::string& token_hash);
  void end_login(const std::string& token_hash);
  void end_logins_of(const User& user);  // And the tokens that those may have fetched.

  void save(const ApiKey& key);
  std::optional<ApiKey> key(const KeyId& id);
  std::optional<ApiKey> key_with_secret(const std::string& secret_hash);
  std::vector<ApiKey> keys_of(const OrgId& org);  // Newest first.

  void save(const TokenGrant& grant);
  // These two leave out the grants whose key or login has ended.
  std::vector<TokenGrant> grants_for(const std::string& resource_id);
  std::vector<TokenGrant> grants_for_sandboxes();
  // Whether the key or login that fetched a token of this resource is still valid.
  bool is_valid(const TokenGrant& grant);
  // Ends the organisation's tokens from version 0.1, which any of its credentials may have fetched.
  void end_tokens_without_issuer(const OrgId& org);

  void save(const Sandbox& sandbox);
  std::optional<Sandbox> sandbox(const SandboxId& id);  // Even a deleted one.
  // This and `all_sandboxes` leave out the variables, so what they return must not be saved.
  std::vector<Sandbox> live_sandboxes(const OrgId& org, const Position& after, size_t limit,
                                      bool oldest_first = false);
  // Those that have an operation open, and then the others that are not deleted.
  std::vector<SandboxId> unsettled_sandboxes();

  // Of all organisations, from the highest id down, which is about from the newest.
  std::vector<Sandbox> all_sandboxes(const std::string& after, size_t limit);
  std::vector<Operation> all_operations(const std::string& after, size_t limit);
  using Counts = std::map<std::string, int64_t>;  // By state.
  Counts count_sandboxes();
  Counts count_open_operations();

  void save(const Operation& operation);
  std::optional<Operation> operation(const OperationId& id);
  std::vector<Operation> open_operations(const SandboxId& sandbox);  // Oldest first.
  int64_t next_ordinal(const SandboxId& sandbox);

  void add_event(const OperationId& operation, EventType type, const json::value& detail);
  std::vector<OperationEvent> events(const OperationId& operation, int64_t after, size_t limit);

  std::vector<OperationEvent> events_of(const SandboxId& sandbox);  // Oldest first.

  void save(const Snapshot& snapshot);
  std::optional<Snapshot> snapshot(const SnapshotId& id);
  std::vector<Snapshot> snapshots_of(const SandboxId& sandbox);  // Newest first.
  std::vector<Snapshot> standalone_snapshots(
      const OrgId& org);  // Those that have not been deleted, newest first.
  // Drops those that have expired by `time` and that no sandbox depends on, and counts them.
  size_t drop_spent_snapshots(Time time);
  std::optional<Time> next_snapshot_expiry(Time after);
  // Those on record, and those that an open operation may be taking.
  std::set<SnapshotId> wanted_snapshots();

  void save(const Session& session);
  std::optional<Session> session(const SessionId& id);
  std::optional<Session> session_with_token(const std::string& token_hash);
  // Without their commands.
  std::vector<Session> sessions_of(const SandboxId& sandbox, std::optional<SessionKind> kind,
                                   const Position& after, size_t limit);
  void drop_command_variables(const SandboxId& sandbox);  // Of all its sessions.

  // The records in which version 0.1 has left variables in the clear.
  std::vector<SandboxId> sandboxes_with_clear_variables();
  std::vector<SnapshotId> snapshots_with_clear_variables();
  std::vector<SessionId> sessions_with_clear_variables();
  // The keys of the requests that can carry variables: those that made a sandbox or a session.
  std::vector<IdempotencyKey> idempotency_keys_of_creates();

  void save(const ExposedPort& exposure);
  std::optional<ExposedPort> exposure(const SandboxId& sandbox, int64_t port);
  std::vector<ExposedPort> exposures(const SandboxId& sandbox);  // By port.

  void save(const Credential& credential);
  std::optional<Credential> credential(const OrgId& org, const CredentialId& id);
  std::vector<Credential> credentials_of(const OrgId& org);  // Newest first.
  // In words, a sandbox or template whose policy names it, or is about to.
  std::optional<std::string> user_of(const Credential& credential);
  void remove(const Credential& credential);

  void save(const FirewallRule& rule);
  std::vector<FirewallRule> firewall_rules();  // Oldest first.
  bool remove(const FirewallRuleId& id);

  void save(const Template& saved);
  std::optional<Template> template_named(const OrgId& org, const std::string& name);
  std::vector<Template> templates(const OrgId& org, const std::string& after,
                                  size_t limit);  // By name.
  void remove(const Template& removed);           // With its releases.

  void save(const Release& release);
  std::optional<Release> release(const OrgId& org, const ReleaseId& id);
  std::vector<Release> releases_of(const OrgId& org,
                                   const std::string& template_name);  // Newest first.
  // The newest, of any template.
  std::optional<Release> release_from(const OrgId& org, const std::string& source);
  std::optional<Release> release_made_by(const OrgId& org, const std::string& key);
  void remove(const Release& release);
  // Those with no tag, sandbox or pool, that no one has wanted since `time`.
  void drop_spent_releases(Time time);
  // Of every release: its own, and its file's.
  std::set<std::string> release_digests();

  void save(const Tag& tag);
  std::optional<Tag> tag(const OrgId& org, const std::string& template_name,
                         const std::string& name);
  std::vector<Tag> tags_of(const ReleaseId& release);
  void remove(const Tag& tag);

  void save(const Build& build);
  void save_log(const BuildId& id, const std::vector<LogLine>& log);
  std::optional<Build> build(const OrgId& org, const BuildId& id);
  std::vector<LogLine> log_of(const BuildId& id);
  std::vector<Build> builds_of(const OrgId& org, const std::string& template_name,
                               const Position& after, size_t limit);
  std::vector<Build> unfinished_builds();
  std::optional<Build> build(const BuildId& id);

  void save(const Volume& volume);
  std::optional<Volume> volume(const OrgId& org, const std::string& id_or_name);
  std::vector<Volume> volumes_of(const OrgId& org, const std::string& after,
                                 size_t limit);  // By id.
  std::optional<Volume> volume(const VolumeId& id);
  std::vector<Volume> volumes();
  void remove(const Volume& volume);
  void save(const VolumeUser& user);
  // The sandboxes that have it, and have not stopped or failed.
  std::vector<VolumeUser> users_of(const Volume& volume);

  // A federated subject's things count for the organisation that acts for it.
  OrgId principal_of(const OrgId& org);
  // Of its sandboxes, kept up to date by `save`, so that no one has to read them all.
  ResourceUsage tally(const OrgId& principal);
  int64_t sandboxes_starting();  // Of all organisations.
  void count_sandboxes_if_uncounted();
  // Its volumes and images, and the snapshots that it has asked for.
  int64_t other_storage_mib(const OrgId& principal);
  Quota quota(const OrgId& org);
  void save_quota(const OrgId& org, const Quota& quota);

  void save(const Pool& pool);
  std::optional<Pool> pool(const PoolId& id);
  std::vector<Pool> pools();  // Oldest first, as are the policies and slots.
  void remove(const Pool& pool);
  void save(const PoolPolicy& policy);
  std::vector<PoolPolicy> pool_policies();
  void save(const BasePolicy& policy);
  std::vector<BasePolicy> base_policies();

  void save(const Slot& slot);
  std::optional<Slot> slot(const SandboxId& id);
  std::vector<Slot> slots();
  // The best that is ready: of `size`, or else a pool's with what `required` names.
  std::optional<Slot> slot_for(const std::string& digest, const Size& size,
                               const Resources& required);
  void remove(const Slot& slot);

  void save(const Node& node);
  std::optional<Node> node(const NodeId& id);
  bool is_lost(const std::optional<NodeId>& id);
  std::vector<Node> nodes();  // Oldest first.
  std::vector<SandboxId> sandboxes_on(const NodeId& node);
  bool has_machines(const NodeId& node);
  // Those that have a machine on some node, or are getting one.
  std::vector<SandboxId> placed_sandboxes();
  std::vector<SandboxId> sandboxes_with_work();

  std::optional<std::string> setting(const std::string& name);
  void save_setting(const std::string& name, const std::string& value);

  void save(const Receipt& receipt);
  std::optional<Receipt> receipt(const OrgId& org, const OperationId& id);

  void save(const IdempotencyKey& key);
  std::optional<IdempotencyKey> idempotency_key(const OrgId& org, const std::string& scope,
                                                const std::string& key);

  // Drops what has expired by `time`, and the operations and deleted sandboxes that ended before
  // `ended_before`.
  void purge(Time time, Time ended_before);

 private:
  void add_to_tally(const OrgId& org, const ResourceUsage& change);
  void drop_spent_grants(Time time);
  Connection& db_;
};

}  // namespace space::store
