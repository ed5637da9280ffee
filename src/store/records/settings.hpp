#pragma once

#include <optional>
#include <string>

namespace space::store {

class Connection;

// A table of named strings, for state of the whole installation that needs no table of its own.
class SettingRecords {
 public:
  explicit SettingRecords(Connection& db) : db_(db) {}

  void save(const std::string& name, const std::string& value);
  std::optional<std::string> find(const std::string& name);

 private:
  Connection& db_;
};

}  // namespace space::store
