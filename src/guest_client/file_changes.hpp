// How a sandbox's files differ between two instants.
#pragma once

#include "base/enums.hpp"
#include "guest_client/guest_call.hpp"
#include "protocol/file_messages.hpp"

namespace space::guest_client {

using Survey = std::vector<protocol::FileEntry>;  // By path.

Task<Survey> survey_files(GuestCall& guest, std::string path);

BOOST_DEFINE_FIXED_ENUM_CLASS(Difference, uint8_t, created, modified, removed)

struct FileChange {
  Difference difference;
  protocol::FileEntry entry;  // As it is now, or was if it has been removed.
};

// `before` is how things stood at `then`. A folder does not count as modified by its contents.
std::vector<FileChange> compare(const Survey& before, Time then, const Survey& after);

}  // namespace space::guest_client
