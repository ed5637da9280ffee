#pragma once

#include <string>
#include <vector>

namespace space::tar {

// Whether a path matches a pattern, in which *, ? and [a-z] stay within a name and ** spans
// folders.
bool path_matches(std::string_view pattern, std::string_view path);

// The rules of a .dockerignore.
class Ignored {
 public:
  explicit Ignored(std::string_view text);

  bool covers(const std::string& path) const;
  // Whether something inside a folder that is covered might not be.
  bool has_exceptions() const;

 private:
  struct Rule {
    std::string pattern;
    bool is_exception = false;
  };
  std::vector<Rule> rules_;
};

}  // namespace space::tar
