#include "store/records/egress_logs.hpp"

#include "store/rows.hpp"

namespace space::store {

void EgressLogRecords::save(const SandboxId& sandbox, const json::value& entries) {
  remove(sandbox);
  run(db_, "INSERT INTO egress_logs VALUES (?1, ?2)", sandbox, entries);
}

std::optional<json::value> EgressLogRecords::find(const SandboxId& sandbox) {
  auto found =
      column<json::value>(db_, "SELECT entries FROM egress_logs WHERE sandbox_id = ?1", sandbox);
  if (found.empty()) return std::nullopt;
  return std::make_optional(std::move(found[0]));
}

void EgressLogRecords::remove(const SandboxId& sandbox) {
  run(db_, "DELETE FROM egress_logs WHERE sandbox_id = ?1", sandbox);
}

}  // namespace space::store
