#include "model/value_mask.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <span>

namespace space {
namespace {

uint64_t hash_of_piece(std::string_view piece) { return XXH3_64bits(piece.data(), piece.size()); }

}  // namespace

std::vector<ValueMask> masks_for(const Environment& env) {
  // A script or a document in a variable has many short lines that are common everywhere.
  constexpr size_t kMinLineBytes = 16;
  std::vector<ValueMask> masks;
  for (const auto& [name, value] : env) {
    // Each line is masked by itself, because a terminal changes the line endings between them.
    const std::vector<std::string_view> lines = split(value, '\n');
    for (const std::string_view whole : lines) {
      const std::string_view line = trim(whole);
      if (line.size() < (lines.size() > 1 ? kMinLineBytes : ValueMask::kMinBytes)) continue;
      const size_t length = std::min(line.size(), ValueMask::kMaxBytes);
      for (size_t at = 0; at < line.size(); at += length) {
        const std::string_view piece = line.substr(std::min(at, line.size() - length), length);
        masks.push_back({name.substr(0, ValueMask::kMaxBytes), length, hash_of_piece(piece)});
      }
    }
  }
  return masks;
}

void ValueMasker::add(const std::vector<ValueMask>& masks) {
  for (const ValueMask& each : masks) names_[each.length].emplace(each.hash, each.name);
}

std::string ValueMasker::mask(std::string_view text, size_t start) const {
  // The variable that each byte belongs to. Longer values come later, and so prevail.
  std::vector<const std::string*> owners(text.size());
  for (const auto& [length, names] : names_) {
    for (size_t at = 0; at + length <= text.size(); ++at) {
      if (const auto found = names.find(hash_of_piece(text.substr(at, length)));
          found != names.end())
        std::ranges::fill(std::span{owners}.subspan(at, length), &found->second);
    }
  }
  std::string masked;
  for (size_t at = start; at < text.size(); ++at) {
    if (owners[at] == nullptr) {
      masked += text[at];
    } else if (at == start || owners[at - 1] == nullptr || *owners[at - 1] != *owners[at]) {
      masked += cat("${", *owners[at], '}');
    }
  }
  return masked;
}

}  // namespace space
