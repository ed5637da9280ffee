#pragma once

#include <map>
#include <vector>

#include "base/files.hpp"

namespace space::cli {

// The settings in a TOML file. A key is a flag's name, and a table's name is a prefix for its keys:
// `proxy` under `[egress]` sets --egress-proxy.
class SettingsFile {
 public:
  struct Entry {
    // Where the key is set, as "FILE:LINE", for error messages.
    std::string location;
    std::vector<std::string> values;
  };

  SettingsFile() = default;
  // Throws an error with the line number on bad syntax, and on a key that is not in `known`.
  SettingsFile(const fs::path& path, const std::vector<std::string>& known);

  // Returns null if the file does not set `key`.
  const Entry* find(const std::string& key) const;

 private:
  std::map<std::string, Entry> entries_;
};

}  // namespace space::cli
