#include "store/records.hpp"

namespace space::store {

Records::Records(Connection& db)
    : cluster(db),
      orgs(db),
      users(db),
      logins(db),
      api_keys(db),
      token_grants(db),
      audit(db),
      sandboxes(db),
      operations(db),
      snapshots(db),
      sessions(db),
      commands(db),
      events(db),
      webhooks(db),
      deliveries(db),
      ports(db),
      egress_logs(db),
      credentials(db),
      firewall_rules(db),
      templates(db),
      releases(db),
      tags(db),
      builds(db),
      volumes(db),
      recordings(db),
      quotas(db),
      pools(db),
      slots(db),
      nodes(db),
      settings(db),
      idempotency(db) {}

void Records::purge(Time time, Time ended_before) {
  credentials.remove_unused_implicit(time);
  audit.remove_expired(time);
  logins.remove_expired(time);
  idempotency.remove_expired_keys(time);
  sessions.remove_expired(time);
  sandboxes.remove_deleted(ended_before);
  operations.remove_completed(ended_before);
  idempotency.remove_receipts(ended_before);
  builds.remove_older_than(ended_before);
  events.remove_older_than(ended_before);
  deliveries.remove_older_than(ended_before);
  token_grants.remove_stale(time);
}

}  // namespace space::store
