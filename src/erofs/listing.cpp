#include "erofs/listing.hpp"

namespace space::erofs {

namespace {

// Calls visit(entries, size) for each block, with the entries that fit in it and their size.
template <class Visit>
void split_into_blocks(std::span<const ListingEntry> entries, const Visit& visit) {
  while (!entries.empty()) {
    size_t count = 0;
    int64_t size = 0;
    for (; count < entries.size(); ++count) {
      const int64_t grown = size + int64_t{sizeof(Dirent)} + std::ssize(entries[count].name);
      if (grown > kBlockSize) break;
      size = grown;
    }
    visit(entries.first(count), size);
    entries = entries.subspan(count);
  }
}

void decode_block(std::string_view block, std::vector<ListingEntry>& entries) {
  // The first name begins where the array ends.
  const size_t array_end = load<Dirent>(block).name_offset;
  for (size_t at = 0; at < array_end; at += sizeof(Dirent)) {
    const auto dirent = load<Dirent>(block, at);
    const size_t next = at + sizeof(Dirent);
    const size_t end = next < array_end
                           ? load<Dirent>(block, next).name_offset
                           : std::min(block.find('\0', dirent.name_offset), block.size());
    if (dirent.name_offset >= end || end > block.size()) throw damaged("a name is out of place");
    const std::string_view name = block.substr(dirent.name_offset, end - dirent.name_offset);
    if (name != "." && name != "..") entries.push_back({name, dirent.nid, dirent.type});
  }
}

}  // namespace

int64_t listing_size(std::span<const ListingEntry> entries) {
  int64_t total = 0;
  split_into_blocks(entries, [&](std::span<const ListingEntry> /*block*/, int64_t size) {
    total = round_up(total, kBlockSize) + size;
  });
  return total;
}

std::string encode_listing(std::span<const ListingEntry> entries) {
  std::string listing;
  split_into_blocks(entries, [&](std::span<const ListingEntry> block, int64_t /*size*/) {
    listing.resize(round_up(std::ssize(listing), kBlockSize));
    size_t name_offset = block.size() * sizeof(Dirent);
    for (const ListingEntry& entry : block) {
      listing += bytes_of(Dirent{entry.nid, static_cast<uint16_t>(name_offset), entry.type});
      name_offset += entry.name.size();
    }
    for (const ListingEntry& entry : block) listing += entry.name;
  });
  return listing;
}

std::vector<ListingEntry> decode_listing(std::string_view listing) {
  std::vector<ListingEntry> entries;
  for (size_t at = 0; at < listing.size(); at += kBlockSize)
    decode_block(listing.substr(at, kBlockSize), entries);
  return entries;
}

}  // namespace space::erofs
