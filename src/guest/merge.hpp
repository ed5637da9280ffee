#pragma once

#include "base/files.hpp"

namespace space::guest {

// Moves the contents of `from` into `to`. A folder that exists in both is merged recursively, and
// keeps the mode that it has in `to`. Anything else atomically replaces the file of the same name,
// even if that file is open. Throws if a file would replace a folder, or a folder a file. Blocks.
void merge_folder(const fs::path& from, const fs::path& to);

}  // namespace space::guest
