// Decides which files of a work tree git would leave out. It is given the contents of git's files
// and opens nothing itself, so it serves for a guest's folder too, and where git is not installed.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/time.hpp"

namespace space::git {

// Every path is relative to the top of the tree, which is itself "".

// Returns the folder that `path` is in.
std::string_view parent_of(std::string_view path);
// Returns the path of `name` in `folder`.
std::string path_in(std::string_view folder, std::string_view name);
// Returns whether every part of `path` is a real name, so that it stays inside the tree.
bool stays_inside(std::string_view path);

class IgnoredFiles {
 public:
  static constexpr size_t kMaxRulesBytes = 4 * kMiB;  // Of all .gitignore files together.
  static constexpr size_t kMaxIndexBytes = 64 * kMiB;

  // Rules from a guest can be made to take any time, so `covers` throws after `deadline`.
  explicit IgnoredFiles(Time deadline = Time::max()) : deadline_(deadline) {}

  // Adds the rules of the .gitignore in `folder`. Call it before asking about anything in there.
  void add_rules(const std::string& folder, std::string_view text);
  // Exempts a file from the rules, as git does with the files that it tracks.
  void track(std::string path) { tracked_.insert(std::move(path)); }

  // Returns whether `path` is left out. A folder is not, if it has a tracked file in it. Whatever
  // is called .git always is.
  bool covers(std::string_view path, bool is_folder);

 private:
  struct Rule {
    std::string pattern;
    bool is_exception = false;
    bool is_for_folders = false;
    bool is_anchored = false;  // It is matched against the path, and not only the last name.
  };

  bool is_folder_excluded(std::string_view folder);
  void check_deadline() const;
  bool is_excluded(std::string_view path, bool is_folder) const;

  Time deadline_;
  size_t rules_bytes_ = 0;
  std::map<std::string, std::vector<Rule>, std::less<>> rules_;
  std::set<std::string, std::less<>> tracked_;
  // Only the latest folder is remembered, which is enough for paths that come in order.
  std::pair<std::string, bool> last_folder_{"", false};
};

}  // namespace space::git
