// Lists a sandbox's files, and compares two such lists to find the files that have changed.
#pragma once

#include "base/enums.hpp"
#include "base/files.hpp"
#include "guest_client/guest_call.hpp"
#include "protocol/file_messages.hpp"

namespace space::guest_client {

using Survey = std::vector<protocol::FileEntry>;  // Sorted by path.

// Asks the guest's agent for the metadata of all files under `path`. The agent does not descend
// into the folders of protocol::kSkippedBySurvey.
Task<Survey> survey_files(GuestCall& guest, std::string path);
// Like `survey_files`, for a guest's root file system that is mounted at `root` on the host. It
// confines the calling thread there, which must have a root folder of its own. Blocks.
Survey survey_mounted_files(const fs::path& root, const std::string& path);

BOOST_DEFINE_FIXED_ENUM_CLASS(Difference, uint8_t, created, modified, removed)

struct FileChange {
  Difference difference;
  protocol::FileEntry entry;  // The file's new state, or its last state if it was removed.
};

// Returns the changes from `before`, which shows the files at the time `then`, to `after`. A change
// to a folder's contents does not mark the folder itself as modified.
std::vector<FileChange> compare(const Survey& before, Time then, const Survey& after);

}  // namespace space::guest_client
