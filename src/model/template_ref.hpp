#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace space {

// A reference to a release of a template: "name" (which means "name:latest"), "name:tag" or
// "name@sha256:<hex>". Exactly one of `tag` and `digest` is set.
struct TemplateRef {
  std::string name;
  std::string tag;
  std::string digest;  // The algorithm, a colon, and the hex digest or a prefix of it.

  static TemplateRef parse(std::string_view text);
  std::string str() const;
};

// Each throws an error that names the invalid field.
void check_template_name(std::string_view name);
void check_tag(std::string_view tag);

// Returns the error for an attempt to change a system template.
Error system_template_error(std::string_view name);

}  // namespace space
