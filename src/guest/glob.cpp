#include "guest/glob.hpp"

#include "base/glob.hpp"
#include "base/text.hpp"

namespace space::guest {

bool glob_covers(std::string_view glob, std::string_view path) {
  const size_t components = split(glob, '/').size();
  if (components == 0) return false;
  const bool matches_at_any_depth = components == 1 && !glob.starts_with('/');
  return glob_matches_path(cat(matches_at_any_depth ? "**/" : "", glob, "/**"), path);
}

}  // namespace space::guest
