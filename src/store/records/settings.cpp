#include "store/records/settings.hpp"

#include "store/rows.hpp"

namespace space::store {

void SettingRecords::save(const std::string& name, const std::string& value) {
  run(db_, "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2", name,
      value);
}

std::optional<std::string> SettingRecords::find(const std::string& name) {
  const auto found = column<std::string>(db_, "SELECT value FROM settings WHERE name = ?1", name);
  return found.empty() ? std::nullopt : std::optional{found[0]};
}

}  // namespace space::store
