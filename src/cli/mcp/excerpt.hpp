#pragma once

#include "base/files.hpp"
#include "base/text.hpp"

namespace space::cli::mcp {

// A tool's result goes into the model's context window, where space is limited.
constexpr size_t kMaxResultBytes = 48 * kKiB;

// Returns as much of the start of `text` as fits in a result, without cutting a UTF-8 character.
inline std::string_view first_page(std::string_view text) {
  if (text.size() <= kMaxResultBytes) return text;
  size_t end = kMaxResultBytes;
  while (end + 3 > kMaxResultBytes && (text[end] & 0xc0) == 0x80) --end;
  return text.substr(0, end);
}

// Keeps the start and the end of a text of any length, since those are usually the useful parts of
// a command's output.
class Excerpt {
 public:
  void add(std::string_view bytes) {
    const std::string_view first = bytes.substr(0, kHalf - head_.size());
    head_ += first;
    dropped_ += add_to_tail(tail_, bytes.substr(first.size()), kHalf);
  }

  std::string str() const {
    return dropped_ == 0 ? head_ + tail_ : cat(head_, "\n[", dropped_, " bytes left out]\n", tail_);
  }

 private:
  static constexpr size_t kHalf = kMaxResultBytes / 2;
  std::string head_;
  std::string tail_;
  size_t dropped_ = 0;
};

}  // namespace space::cli::mcp
