// The calls that concern a guest's files. An empty user is the sandbox's own. A relative path
// starts at the working folder, and "~" at the user's home. Work that takes a while sends
// Heartbeats.
#pragma once

#include <array>

#include "base/time.hpp"
#include "protocol/messages.hpp"

namespace space::protocol {

struct Place {
  std::string user;
  std::string path;
  // As in E2B's API: no permission is checked, and the user only owns what is new. Entries come
  // with their details, and a relative path starts at the user's home unless it is empty.
  bool privileged = false;
};

struct Attribute {
  std::string name;  // After kAttributePrefix.
  std::string value;
};
constexpr std::string_view kAttributePrefix = "user.e2b.";

// How long the agent remembers a write or a rename. The API keeps their idempotency keys for as
// long, because a retry that the agent had forgotten would be applied a second time.
constexpr Duration kRepeatWindow = 10min;

// Answered by a FileEntry.
struct Stat {
  static constexpr uint8_t kType = 32;
  Place place;
  bool follow_link = false;
};

struct FileEntry {
  static constexpr uint8_t kType = 33;
  std::string path;
  uint32_t mode = 0;
  uint64_t size = 0;
  int64_t modified_us = 0;
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint64_t links = 0;
  std::optional<std::string> link_target;
  int64_t changed_us = 0;  // Unlike `modified_us`, no program can set this.
  // The details.
  std::string owner;
  std::string group;
  std::string real_path;   // Where a link leads in the end,
  uint32_t real_mode = 0;  // and the mode of that, or 0 if it leads nowhere.
  std::vector<Attribute> attributes;
  int64_t accessed_us = 0;
};

constexpr size_t kMaxListed = 10'000;

// Answered by a FileEntry for each, then Ok.
struct List {
  static constexpr uint8_t kType = 34;
  Place place;
  uint32_t depth = 1;
};

// Answered by Ok once the file is open, then Data, then Ok.
struct ReadFile {
  static constexpr uint8_t kType = 35;
  Place place;
  uint64_t offset = 0;
  uint64_t length = UINT64_MAX;
};

// Answered by Proceed. The host then sends Data and an Ok, which is answered by Ok. Without that
// Ok, the file stays as it was.
struct WriteFile {
  static constexpr uint8_t kType = 36;
  Place place;
  bool append = false;
  bool make_parents = false;
  std::optional<uint32_t> mode;
  std::string request_id;  // If not empty, a repeat within kRepeatWindow changes nothing.
  bool in_place = false;   // As a program would, so an upload that is cut short leaves its part.
  std::vector<Attribute> attributes;  // With that, these take the place of the file's.
};

struct Proceed {
  static constexpr uint8_t kType = 37;
  bool done_already = false;
  std::string path;
};

// The next three are answered by Ok.
struct MakeFolder {
  static constexpr uint8_t kType = 38;
  Place place;
  bool make_parents = true;
};

struct Remove {
  static constexpr uint8_t kType = 39;
  Place place;
  bool recursive = false;
};

struct Rename {
  static constexpr uint8_t kType = 40;
  Place place;
  std::string new_path;
  std::string request_id;
};

// Answered by Ok once the watch is in place, then FileEvents without end.
struct Watch {
  static constexpr uint8_t kType = 41;
  Place place;
  bool recursive = false;
  std::string name;  // With one, the call ends at the Ok, and the events wait for PollWatch.
};

// `lost` stands for any number of events that could not be seen.
enum class Change : uint8_t { created, modified, removed, renamed, chmod, lost };

struct FileEvent {
  static constexpr uint8_t kType = 42;
  Change change = Change::lost;
  std::string path;
  bool moved_here = false;  // It has been renamed to this path, and not from it.
};

// Starts to keep a list of changed files, or stops. Answered by Tracking.
struct TrackChanges {
  static constexpr uint8_t kType = 43;
  bool enabled = false;
  std::string user;
  std::vector<std::string> roots;
  std::vector<std::string> include_globs;
  std::vector<std::string> exclude_globs;
};

// Answered by a ChangedFile for each that changed later than both, then Tracking.
struct ListChanges {
  static constexpr uint8_t kType = 44;
  int64_t since_us = 0;
  int64_t after_mark = 0;
};

struct ChangedFile {
  static constexpr uint8_t kType = 45;
  std::string root;
  std::string path;  // Relative to the root.
  int64_t changed_us = 0;
  uint8_t changes = 0;  // One bit for each Change.
};

struct Tracking {
  static constexpr uint8_t kType = 46;
  bool enabled = false;
  int64_t observed_since_us = 0;
  int64_t retained_since_us = 0;
  int64_t mark = 0;  // Of the newest change.
  bool overflowed = false;
};

constexpr std::array<std::string_view, 5> kNotSurveyed{"/proc", "/sys", "/dev", "/tmp",
                                                       kAgentFolder};

// Answered by a FileEntry for `path` and everything beneath it, then Ok.
struct Survey {
  static constexpr uint8_t kType = 47;
  std::string path;
};

// Answered by a FileEntry for the watched folder, a FileEvent for each since the last call, then
// Ok.
struct PollWatch {
  static constexpr uint8_t kType = 48;
  std::string name;
  bool is_last = false;
};

// Answered by Ok.
struct SetOwnership {
  static constexpr uint8_t kType = 49;
  Place place;
  std::optional<uint32_t> uid;
  std::optional<uint32_t> gid;
  std::optional<uint32_t> mode;
};

// Moves what a folder holds into its parent, merging folders and replacing files. Answered by Ok.
struct MergeIntoParent {
  static constexpr uint8_t kType = 52;
  Place place;
};

}  // namespace space::protocol
