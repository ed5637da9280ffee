// The calls to the guest agent that read, change and watch files. In all of them, an empty user
// means the sandbox's default user, a relative path starts at the working folder, and "~" is the
// user's home. UserPath::privileged changes the rules for paths, and Survey takes its path as it
// is. The agent sends Heartbeats while a slow call is in progress.
#pragma once

#include <array>

#include "base/time.hpp"
#include "protocol/messages.hpp"

namespace space::protocol {

// A path, and the user as whom it is accessed.
struct UserPath {
  std::string user;
  std::string path;
  // Selects the behaviour of E2B's API. Permissions are not checked, and the user only becomes the
  // owner of new files. Each FileEntry includes the detail fields. A relative path that is not
  // empty starts at the user's home.
  bool privileged = false;
};

// An extended attribute of a file. E2B's API stores its file metadata in these.
struct Attribute {
  std::string name;  // Without kAttributePrefix.
  std::string value;
};
constexpr std::string_view kAttributePrefix = "user.e2b.";

// How long the agent remembers the request id of a write or a rename. The API keeps their
// idempotency keys for the same time, because a retry whose id the agent has forgotten would be
// applied twice.
constexpr Duration kRepeatWindow = 10min;

// Describes one file. The reply is a FileEntry.
struct Stat {
  static constexpr uint8_t kType = 32;
  UserPath place;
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
  int64_t changed_us = 0;  // The ctime. Unlike `modified_us`, no program can set it.
  // The detail fields, from `owner` to `attributes`, are filled in only for a privileged UserPath.
  std::string owner;
  std::string group;
  std::string real_path;   // For a symlink, its fully resolved target.
  uint32_t real_mode = 0;  // The mode after following symlinks, or 0 for a dangling symlink.
  std::vector<Attribute> attributes;
  int64_t accessed_us = 0;
};

// The limit on the entries in a listing, and on the events or changes that the agent buffers.
constexpr size_t kMaxListed = 10'000;

// A part of a folder's own entries, when folders come first and each kind is sorted by name.
struct ListPage {
  uint32_t offset = 0;
  uint32_t limit = 0;
};

// Lists a folder, `depth` levels deep. The reply is one FileEntry for each file, then Ok. With a
// `page`, the Ok's `length` is the number of entries in the whole folder.
struct List {
  static constexpr uint8_t kType = 34;
  UserPath place;
  uint32_t depth = 1;
  std::optional<ListPage> page;
};

// Reads a file. The reply is Ok once the file is open, then any number of Data, then Ok.
struct ReadFile {
  static constexpr uint8_t kType = 35;
  UserPath place;
  uint64_t offset = 0;
  uint64_t length = UINT64_MAX;
};

// Writes a file. The agent replies with Proceed, the host sends the content as Data followed by Ok,
// and the agent replies with Ok. If the host's Ok never arrives, the file is left unchanged, with
// the exceptions in guest/file_writer.hpp, such as `in_place`.
struct WriteFile {
  static constexpr uint8_t kType = 36;
  UserPath place;
  bool append = false;
  bool make_parents = false;
  std::optional<uint32_t> mode;
  // An optional idempotency key. A retry with the same id within kRepeatWindow changes nothing.
  std::string request_id;
  // Writes straight into the file instead of replacing it atomically, so an interrupted upload
  // leaves a partial file.
  bool in_place = false;
  // With `in_place`, these replace the file's existing attributes.
  std::vector<Attribute> attributes;
  // The whole content of a small file, which saves a round trip. The agent of SPACE 0.1 ignores it.
  std::optional<std::string_view> content;
};
constexpr size_t kMaxSmallFileBytes = size_t{256} * 1024;

struct Proceed {
  static constexpr uint8_t kType = 37;
  // The file is written, from the request's `content` or by an earlier attempt. The call ends here.
  bool done_already = false;
  std::string path;
};

// The reply to MakeFolder, Remove and Rename is Ok.
struct MakeFolder {
  static constexpr uint8_t kType = 38;
  UserPath place;
  bool make_parents = true;
};

struct Remove {
  static constexpr uint8_t kType = 39;
  UserPath place;
  bool recursive = false;
};

struct Rename {
  static constexpr uint8_t kType = 40;
  UserPath place;
  std::string new_path;
  std::string request_id;
};

// Watches a path for changes. The reply is Ok once the watch is set up, then FileEvents until the
// host closes the connection.
struct Watch {
  static constexpr uint8_t kType = 41;
  UserPath place;
  bool recursive = false;
  // If this is set, the call ends after the Ok, and the agent buffers the events for PollWatch.
  std::string name;
};

// `lost` means that an unknown number of events were missed, for example when a queue overflowed.
enum class Change : uint8_t { created, modified, removed, renamed, chmod, lost };

struct FileEvent {
  static constexpr uint8_t kType = 42;
  Change change = Change::lost;
  std::string path;
  bool moved_here = false;  // For a rename: `path` is the new name, not the old one.
};

// Starts or stops recording which files change. The reply is Tracking.
struct TrackChanges {
  static constexpr uint8_t kType = 43;
  bool enabled = false;
  std::string user;
  std::vector<std::string> roots;
  std::vector<std::string> include_globs;
  std::vector<std::string> exclude_globs;
};

// Lists the recorded changes from the time `since_us` on that are also newer than `after_mark`,
// which is the `mark` of an earlier Tracking. The reply is one ChangedFile for each file, then
// Tracking.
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
  uint8_t changes = 0;  // A bit mask, with bit `1 << change` for each Change seen.
};

// The state of the recording that TrackChanges started.
struct Tracking {
  static constexpr uint8_t kType = 46;
  bool enabled = false;
  int64_t observed_since_us = 0;
  int64_t retained_since_us = 0;
  int64_t mark = 0;  // A cursor at the newest change, for ListChanges::after_mark.
  bool overflowed = false;
};

// The folders that a Survey skips.
constexpr std::array<std::string_view, 5> kSkippedBySurvey{"/proc", "/sys", "/dev", "/tmp",
                                                           kAgentFolder};

// Lists a whole tree, with no limit on its size. The reply is a FileEntry for `path`, unless that
// is "/", and for everything beneath it, then Ok. The walk does not descend into the folders of
// kSkippedBySurvey.
struct Survey {
  static constexpr uint8_t kType = 47;
  std::string path;
};

// Fetches the buffered events of a named Watch. The reply is a FileEntry for the watched folder,
// one FileEvent for each event since the previous poll, then Ok.
struct PollWatch {
  static constexpr uint8_t kType = 48;
  std::string name;
  // Removes the watch after this poll.
  bool is_last = false;
};

// Changes a file's owner, group or mode. The reply is Ok.
struct SetOwnership {
  static constexpr uint8_t kType = 49;
  UserPath place;
  std::optional<uint32_t> uid;
  std::optional<uint32_t> gid;
  std::optional<uint32_t> mode;
};

// Moves a folder's contents into its parent, merging folders and replacing files. The reply is Ok.
struct MergeIntoParent {
  static constexpr uint8_t kType = 52;
  UserPath place;
};

}  // namespace space::protocol
