#pragma once

#include "store/records/api_keys.hpp"
#include "store/records/audit.hpp"
#include "store/records/builds.hpp"
#include "store/records/cluster.hpp"
#include "store/records/commands.hpp"
#include "store/records/credentials.hpp"
#include "store/records/egress_logs.hpp"
#include "store/records/events.hpp"
#include "store/records/firewall_rules.hpp"
#include "store/records/idempotency.hpp"
#include "store/records/logins.hpp"
#include "store/records/nodes.hpp"
#include "store/records/operations.hpp"
#include "store/records/orgs.hpp"
#include "store/records/pools.hpp"
#include "store/records/ports.hpp"
#include "store/records/quotas.hpp"
#include "store/records/recordings.hpp"
#include "store/records/releases.hpp"
#include "store/records/sandboxes.hpp"
#include "store/records/sessions.hpp"
#include "store/records/settings.hpp"
#include "store/records/slots.hpp"
#include "store/records/snapshots.hpp"
#include "store/records/tags.hpp"
#include "store/records/templates.hpp"
#include "store/records/token_grants.hpp"
#include "store/records/users.hpp"
#include "store/records/volumes.hpp"
#include "store/records/webhooks.hpp"

namespace space::store {

// All queries on the database, grouped by the kind of record, for use inside one transaction.
// Store::read and Store::write pass a Records to their callback: `records.sandboxes.find(id)`.
//
// The groups share a vocabulary. `save` inserts a record or replaces the one with the same key,
// `find` returns one record or nullopt, `list` returns several, and `remove` deletes rows.
struct Records {
  explicit Records(Connection& db);

  // Removes the records that have expired by `time`, and the history from before `ended_before`:
  // deleted sandboxes, completed operations, receipts, builds, events and deliveries.
  void purge(Time time, Time ended_before);

  ClusterRecords cluster;
  OrgRecords orgs;
  UserRecords users;
  LoginRecords logins;
  ApiKeyRecords api_keys;
  TokenGrantRecords token_grants;
  AuditRecords audit;
  SandboxRecords sandboxes;
  OperationRecords operations;
  SnapshotRecords snapshots;
  SessionRecords sessions;
  CommandRecords commands;
  EventRecords events;
  WebhookRecords webhooks;
  DeliveryRecords deliveries;
  PortRecords ports;
  EgressLogRecords egress_logs;
  CredentialRecords credentials;
  FirewallRuleRecords firewall_rules;
  TemplateRecords templates;
  ReleaseRecords releases;
  TagRecords tags;
  BuildRecords builds;
  VolumeRecords volumes;
  RecordingRecords recordings;
  QuotaRecords quotas;
  PoolRecords pools;
  SlotRecords slots;
  NodeRecords nodes;
  SettingRecords settings;
  IdempotencyRecords idempotency;
};

}  // namespace space::store
