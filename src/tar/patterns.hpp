#pragma once

#include <string>
#include <vector>

namespace space::tar {

// Returns whether `path` matches a Docker-style pattern, in which `*`, `?` and `[a-z]` stay within
// one name and `**` spans folders.
bool path_matches(std::string_view pattern, std::string_view path);

// The rules of a .dockerignore.
class DockerIgnore {
 public:
  explicit DockerIgnore(std::string_view text);

  // Returns whether `path` is ignored. The last rule that matches decides.
  bool covers(const std::string& path) const;
  // Returns whether there is a `!` rule, which could include a file inside an ignored folder.
  bool has_exceptions() const;

 private:
  struct Rule {
    std::string pattern;
    bool is_exception = false;
  };
  std::vector<Rule> rules_;
};

}  // namespace space::tar
