#include "model/value_mask.hpp"

#include <boost/algorithm/string/replace.hpp>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <span>

namespace space {
namespace {

uint64_t hash_of_piece(std::string_view piece) { return XXH3_64bits(piece.data(), piece.size()); }

// Covers a long text with pieces of one length, of which the last may overlap the one before.
void add_pieces(std::vector<ValueMask>& masks, const std::string& name, std::string_view text) {
  if (text.size() < ValueMask::kMinBytes) return;
  const size_t length = std::min(text.size(), ValueMask::kMaxBytes);
  for (size_t at = 0; at < text.size(); at += length) {
    const std::string_view piece = text.substr(std::min(at, text.size() - length), length);
    masks.push_back({name.substr(0, ValueMask::kMaxBytes), length, hash_of_piece(piece)});
  }
}

}  // namespace

std::vector<ValueMask> masks_for(const Environment& env) {
  // A script or a document in a variable has many short lines that are common everywhere.
  constexpr size_t kMinLineBytes = 16;
  std::vector<ValueMask> masks;
  for (const auto& [name, given] : env) {
    const std::string_view value = trim(given);
    add_pieces(masks, name, value);
    if (value.find('\n') == std::string_view::npos) continue;
    add_pieces(masks, name,
               boost::replace_all_copy(std::string{value}, "\n", "\r\n"));  // On a terminal.
    for (const std::string_view line : split(value, '\n')) {
      if (trim(line).size() >= kMinLineBytes) add_pieces(masks, name, trim(line));
    }
  }
  return masks;
}

void ValueMasker::add(const std::vector<ValueMask>& masks) {
  for (const ValueMask& each : masks) names_[each.length].emplace(each.hash, each.name);
}

std::string ValueMasker::mask(std::string_view text, size_t start, size_t end) const {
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
  for (size_t at = start; at < std::min(end, text.size()); ++at) {
    if (owners[at] == nullptr) {
      masked += text[at];
    } else if (at == start || owners[at - 1] == nullptr || *owners[at - 1] != *owners[at]) {
      masked += cat("${", *owners[at], '}');
    }
  }
  return masked;
}

}  // namespace space
