#pragma once

#include <span>
#include <vector>

#include "base/files.hpp"
#include "protocol/file_messages.hpp"

namespace space::guest {

// Describing files. Every call blocks.

protocol::FileEntry entry_for(const fs::path& path, bool follow_link = false);
void add_details(std::span<protocol::FileEntry> entries);
std::vector<protocol::FileEntry> list_folder(const fs::path& root, uint32_t depth);

std::vector<protocol::Attribute> attributes_of(const fs::path& path);
// Makes these the file's only attributes of their kind.
void replace_attributes(const fs::path& path, const std::vector<protocol::Attribute>& attributes);

}  // namespace space::guest
