#pragma once

#include <string>
#include <string_view>

namespace space {

// "name", "name:tag" or "name@sha256:<hex>". Exactly one of `tag` and `digest` is set.
struct TemplateRef {
  std::string name;
  std::string tag;
  std::string digest;  // Its algorithm, and all or the start of its hex.

  static TemplateRef parse(std::string_view text);
  std::string str() const;
};

}  // namespace space
