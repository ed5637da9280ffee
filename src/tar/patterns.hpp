#pragma once

#include <optional>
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

// Decides which files a COPY takes, and under which names.
struct CopyRules {
  bool keeps_parents = false;
  DockerIgnore excludes{""};

  // Returns a file's name below the destination, or nullopt if it gets no entry. `match` is the
  // path that the pattern `source` has matched. If that is a folder, `inner` is the file's path
  // inside it, and is empty for the folder itself.
  std::optional<std::string> name_of(std::string_view source, const std::string& match,
                                     const std::string& inner, bool is_folder) const;
};

}  // namespace space::tar
