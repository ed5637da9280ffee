#include "store/records/events.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Event> kOrgEvents{"events", "org_id, sequence"};

constexpr const char* kLastEvent =
    "(SELECT COALESCE(MAX(sequence), 0) FROM events WHERE org_id = ?1)";

}  // namespace

// The database finds the number itself, which on PostgreSQL saves a round trip.
void EventRecords::add(const Event& event) {
  post(db_, cat("INSERT INTO events VALUES (?1, ", kLastEvent, " + 1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)"),
       event.org_id, new_uuid(), event.type, event.sandbox_id, event.data, event.created_at,
       event.e2b_type, event.e2b_template_id);
}

std::vector<Event> EventRecords::list(const OrgId& org, const Query& query, size_t limit) {
  const std::vector<std::string>& all = query.is_e2b ? e2b_event_types() : event_types();
  const std::string types = cat(',', join(query.types.empty() ? all : query.types, ","), ',');
  const std::string clause = cat("WHERE org_id = ?1 AND sequence > ?2 AND ?3 LIKE '%,' || ",
                                 query.is_e2b ? "e2b_type" : "type", " || ',%'",
                                 query.sandbox ? " AND sandbox_id = ?6" : "", " ORDER BY sequence",
                                 query.newest_first ? " DESC" : "", " LIMIT ?4 OFFSET ?5");
  return query.sandbox ? kOrgEvents.all(db_, clause, org, query.after, types, limit, query.skip,
                                        query.sandbox)
                       : kOrgEvents.all(db_, clause, org, query.after, types, limit, query.skip);
}

int64_t EventRecords::first(const OrgId& org) {
  return column<int64_t>(db_, "SELECT COALESCE(MIN(sequence), 0) FROM events WHERE org_id = ?1",
                         org)
      .at(0);
}

int64_t EventRecords::last(const OrgId& org) {
  return column<int64_t>(db_, cat("SELECT ", kLastEvent), org).at(0);
}

// An organisation's newest event always stays, because the next number is counted from it.
void EventRecords::remove_older_than(Time time) {
  constexpr int64_t kMaxKept = 1'000'000;
  for (const OrgId& org : column<OrgId>(db_, "SELECT id FROM orgs")) {
    const int64_t newest = last(org);
    const auto recent = column<int64_t>(db_,
                                        "SELECT sequence FROM events WHERE org_id = ?1 AND "
                                        "created_at >= ?2 ORDER BY sequence LIMIT 1",
                                        org, time);
    post(db_, "DELETE FROM events WHERE org_id = ?1 AND sequence < ?2", org,
         std::max(recent.empty() ? newest : recent[0], newest - kMaxKept));
  }
}

}  // namespace space::store
