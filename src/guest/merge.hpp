#pragma once

#include "base/files.hpp"

namespace space::guest {

// Moves what `from` holds into `to`. A folder that is in both is merged in turn, and keeps its
// mode. Anything else replaces what has its name, in one step, even if that is open. Blocks.
void merge_folder(const fs::path& from, const fs::path& to);

}  // namespace space::guest
