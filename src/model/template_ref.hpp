#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace space {

// "name", "name:tag" or "name@sha256:<hex>". Exactly one of `tag` and `digest` is set.
struct TemplateRef {
  std::string name;
  std::string tag;
  std::string digest;  // Its algorithm, and all or the start of its hex.

  static TemplateRef parse(std::string_view text);
  std::string str() const;
};

// Each throws an error that names the field.
void check_template_name(std::string_view name);
void check_tag(std::string_view tag);

// The refusal of a change to a system template.
Error shared_template(std::string_view name);

}  // namespace space
