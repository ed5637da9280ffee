#pragma once

#include "model/recording.hpp"

namespace space::store {

class Connection;

// Queries on recordings. A recording exists for as long as it has a part.
class RecordingRecords {
 public:
  explicit RecordingRecords(Connection& db) : db_(db) {}

  void save(const RecordingPart& part);
  std::optional<RecordingPart> find_part(const RecordingPartId& id);
  std::vector<RecordingPart> list_all_parts();
  void remove(const RecordingPart& part);

  std::optional<Recording> find(const OrgId& org, const std::string& name);
  // Returns one page of the organisation's recordings, in order of name.
  std::vector<Recording> list(const OrgId& org, const std::string& after, size_t limit);
  // Returns a description of something whose network policy names the recording, if there is one.
  std::optional<std::string> find_dependent(const OrgId& org, const std::string& name);

 private:
  Connection& db_;
};

}  // namespace space::store
