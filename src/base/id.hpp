#pragma once

#include <algorithm>
#include <compare>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace space {

std::string random_bytes(size_t count);
// Returns a new UUIDv7, with hyphens.
std::string new_uuid();
bool is_uuid(std::string_view text);

// A typed id, made of a prefix and a UUID. A default-constructed id is empty. Every other id is
// validated when it is made, so it is safe to use as a file or cgroup name. `Tag` supplies kPrefix
// and kName, and makes the ids of different resources different types.
template <class Tag>
class Id {
 public:
  Id() = default;

  static Id generate(std::string_view prefix = Tag::kPrefix) {
    return parse(cat(prefix, new_uuid()));
  }

  static bool is_valid(std::string_view text) {
    const std::string_view prefix = text.substr(0, text.find('_') + 1);
    bool known = prefix == Tag::kPrefix;
    if constexpr (requires { Tag::kOtherPrefixes; })
      known |= std::ranges::count(Tag::kOtherPrefixes, prefix) > 0;
    return known && is_uuid(text.substr(prefix.size()));
  }

  static Id parse(std::string_view text) {
    if (!is_valid(text)) {
      throw Error(Code::invalid_argument, quote(text), " is not a valid ", Tag::kName,
                  " id, which looks like ", Tag::kPrefix, "<uuid>");
    }
    return Id{to_lower(text)};
  }

  const std::string& str() const { return text_; }
  std::string uuid() const { return text_.substr(text_.find('_') + 1); }
  auto operator<=>(const Id&) const = default;

 private:
  explicit Id(std::string text) : text_(std::move(text)) {}

  std::string text_;
};

template <class T>
concept IsId = requires(std::string_view text) { T::is_valid(text); };

}  // namespace space
