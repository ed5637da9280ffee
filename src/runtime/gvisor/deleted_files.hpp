#pragma once

#include "base/error.hpp"
#include "base/files.hpp"

namespace space::runtime::gvisor {

// Returns the total size of the deleted files that a paused guest still has open. `sentry` is the
// pid of gVisor's kernel process. gVisor saves such a file by reading all of it into memory, and
// restores it with a single write. Throws, naming a file, if gVisor could not save or restore these
// files. Blocks.
int64_t deleted_file_bytes(pid_t sentry);

// Returns the path of the deleted file that made a checkpoint fail, or nullopt if runsc's error
// output `report` names none.
std::optional<std::string> unsaved_file(std::string_view report);

// Returns the error that refuses a snapshot because a deleted file is still open.
Error deleted_file_open(std::string_view message);

}  // namespace space::runtime::gvisor
