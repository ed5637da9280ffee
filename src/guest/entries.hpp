#pragma once

#include <span>
#include <vector>

#include "base/files.hpp"
#include "protocol/survey.hpp"

namespace space::guest {

// Functions that describe files as FileEntry messages. All of them block.

// Fills in the owner and group names, the symlink's resolved target and the attributes.
void add_details(std::span<protocol::FileEntry> entries);
std::vector<protocol::FileEntry> list_folder(const fs::path& root, uint32_t depth);
// Returns one page of a folder's entries, and how many entries the folder has.
std::pair<std::vector<protocol::FileEntry>, uint64_t> list_page(const fs::path& folder,
                                                                protocol::ListPage page);

// Returns the file's extended attributes whose names start with kAttributePrefix.
std::vector<protocol::Attribute> attributes_of(const fs::path& path);
// Replaces all of the file's extended attributes that start with kAttributePrefix by `attributes`.
void replace_attributes(const fs::path& path, const std::vector<protocol::Attribute>& attributes);

}  // namespace space::guest
