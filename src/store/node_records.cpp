#include <optional>
#include <vector>

#include "store/records.hpp"
#include "store/rows.hpp"

namespace space::store {

namespace {

const Table<Node> kNodes{"nodes"};

}  // namespace

void Records::save(const Node& node) { kNodes.save(db_, node); }
std::optional<Node> Records::node(const NodeId& id) { return kNodes.one(db_, "WHERE id = ?1", id); }
std::vector<Node> Records::nodes() { return kNodes.all(db_, "ORDER BY created_at, id"); }

bool Records::is_lost(const std::optional<NodeId>& id) {
  return id && !run(db_, "SELECT 1 FROM nodes WHERE id = ?1 AND state = 'lost'", id).empty();
}

std::vector<SandboxId> Records::sandboxes_on(const NodeId& node) {
  return column<SandboxId>(db_, "SELECT id FROM sandboxes WHERE node_id = ?1", node);
}

bool Records::has_machines(const NodeId& node) {
  return !run(db_,
              "SELECT 1 FROM sandboxes WHERE node_id = ?1 AND state NOT IN ('stopped', 'failed') "
              "LIMIT 1",
              node)
              .empty();
}

std::vector<SandboxId> Records::placed_sandboxes() {
  return column<SandboxId>(
      db_,
      "SELECT id FROM sandboxes WHERE node_id IS NOT NULL AND state NOT IN ('stopped', 'failed')");
}

std::vector<SandboxId> Records::sandboxes_with_work() {
  return column<SandboxId>(db_,
                           "SELECT DISTINCT sandbox_id FROM operations WHERE completed_at IS NULL");
}

std::optional<std::string> Records::setting(const std::string& name) {
  const auto found = column<std::string>(db_, "SELECT value FROM settings WHERE name = ?1", name);
  return found.empty() ? std::nullopt : std::optional{found[0]};
}

void Records::save_setting(const std::string& name, const std::string& value) {
  run(db_, "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2", name,
      value);
}

}  // namespace space::store
