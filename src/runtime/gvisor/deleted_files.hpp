#pragma once

#include "base/error.hpp"
#include "base/files.hpp"

namespace space::runtime::gvisor {

// gVisor saves a deleted file that is still open by reading all of it into its own memory, and
// restores it with one write. Returns the size of all such files of a paused sentry. Throws, naming
// a file, if it could not save or restore them. Blocks.
int64_t deleted_file_bytes(pid_t sentry);

// The deleted file that the report of a failed checkpoint blames, if any.
std::optional<std::string> unsaved_file(std::string_view report);

// The refusal to save a sandbox because of such a file.
Error deleted_file_open(std::string_view message);

}  // namespace space::runtime::gvisor
