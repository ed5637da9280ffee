// The content of a directory: its entries, sorted by name and split into blocks.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "erofs/format.hpp"

namespace space::erofs {

struct ListingEntry {
  std::string_view name;
  Nid nid = 0;
  FileType type = FileType::directory;
};

// The size depends only on the names, so it is known before the nids are.
int64_t listing_size(std::span<const ListingEntry> entries);
std::string encode_listing(std::span<const ListingEntry> entries);
// Leaves out "." and "..". The names point into `listing`.
std::vector<ListingEntry> decode_listing(std::string_view listing);

}  // namespace space::erofs
