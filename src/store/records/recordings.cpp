#include "store/records/recordings.hpp"

#include "store/records/policy_users.hpp"
#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<RecordingPart> kRecordingParts{"recording_parts"};

}  // namespace

void RecordingRecords::save(const RecordingPart& part) { kRecordingParts.save(db_, part); }

std::optional<RecordingPart> RecordingRecords::find_part(const RecordingPartId& id) {
  return kRecordingParts.one(db_, "WHERE id = ?1", id);
}

std::vector<RecordingPart> RecordingRecords::list_all_parts() {
  return kRecordingParts.all(db_, "");
}

void RecordingRecords::remove(const RecordingPart& part) {
  run(db_, "DELETE FROM recording_parts WHERE id = ?1", part.id);
}

std::optional<Recording> RecordingRecords::find(const OrgId& org, const std::string& name) {
  auto parts = kRecordingParts.all(db_, "WHERE org_id = ?1 AND name = ?2 ORDER BY created_at, id",
                                   org, name);
  if (parts.empty()) return std::nullopt;
  return Recording{name, std::move(parts)};
}

std::vector<Recording> RecordingRecords::list(const OrgId& org, const std::string& after,
                                              size_t limit) {
  std::vector<Recording> found;
  for (const std::string& name :
       column<std::string>(db_,
                           "SELECT DISTINCT name FROM recording_parts WHERE org_id = ?1 AND name > "
                           "?2 ORDER BY name LIMIT ?3",
                           org, after, limit)) {
    if (auto recording = find(org, name)) found.push_back(std::move(*recording));
  }
  return found;
}

std::optional<std::string> RecordingRecords::find_dependent(const OrgId& org,
                                                            const std::string& name) {
  return find_policy_user(db_, org, cat('"', name, '"'), [&](const NetworkPolicy& policy) {
    return policy.record == name || policy.replay == name;
  });
}

}  // namespace space::store
