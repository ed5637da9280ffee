#pragma once

#include "tar/patterns.hpp"

namespace space::packer {

// Writes the files that a COPY of `sources` takes to standard output, as a tar archive, under the
// names that `rules` gives them. Unless the archive is one file that may be renamed, its first
// entry is ".".
void select(const std::vector<std::string>& sources, const tar::CopyRules& rules);

// Like `select`, but takes one file or folder as it is, and calls it `name`.
void select_whole(const std::string& source, const std::string& name);

}  // namespace space::packer
