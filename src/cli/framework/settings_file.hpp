#pragma once

#include <map>
#include <vector>

#include "base/files.hpp"

namespace space::cli {

// Settings from a TOML file. A key is a flag's name, and a table's name goes in front of its keys:
// `proxy` under `[egress]` is --egress-proxy.
class SettingsFile {
 public:
  struct Entry {
    std::string location;  // "FILE:LINE"
    std::vector<std::string> values;
  };

  SettingsFile() = default;
  // Throws, naming the line, on bad syntax and on a key that is not `known`.
  SettingsFile(const fs::path& path, const std::vector<std::string>& known);

  const Entry* find(const std::string& key) const;

 private:
  std::map<std::string, Entry> entries_;
};

}  // namespace space::cli
