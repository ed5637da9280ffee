#pragma once

#include "base/json.hpp"
#include "model/ids.hpp"

namespace space {

// What one sandbox has recorded at one stretch, or what was imported. A part is a file, which is
// written on one node, and never changes once it is sealed.
struct RecordingPart {
  RecordingPartId id;
  OrgId org_id;
  std::string name;  // Of the recording.
  Location node_id;
  bool is_sealed = false;
  int64_t size_bytes = 0;
  int64_t exchanges = 0;
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(RecordingPart, (),
                      (id, org_id, name, node_id, is_sealed, size_bytes, exchanges, created_at))

// The DNS lookups and HTTP exchanges that have been recorded under one name.
struct Recording {
  std::string name;
  std::vector<RecordingPart> parts;  // Oldest first.
};
BOOST_DESCRIBE_STRUCT(Recording, (), (name, parts))

// One lookup or exchange, for a listing.
struct RecordedExchange {
  Time time;
  std::string method;  // For a lookup, the type of its records.
  std::string url;     // For a lookup, "dns:" and the name.
  int64_t status = 0;
  int64_t body_bytes = 0;
};
BOOST_DESCRIBE_STRUCT(RecordedExchange, (), (time, method, url, status, body_bytes))

inline void check_recording_name(const std::string& field, std::string_view name) {
  if (name.empty() || name.size() > 128 || name[0] == '.' || !is_alphanumeric_or(name, "._-"))
    throw invalid_field(field, "must be up to 128 letters, digits and ._-, with no dot first");
}

}  // namespace space
