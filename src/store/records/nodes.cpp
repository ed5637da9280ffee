#include "store/records/nodes.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Node> kNodes{"nodes"};

}  // namespace

void NodeRecords::save(const Node& node) { kNodes.save(db_, node); }

std::optional<Node> NodeRecords::find(const NodeId& id) {
  return kNodes.one(db_, "WHERE id = ?1", id);
}

std::vector<Node> NodeRecords::list() { return kNodes.all(db_, "ORDER BY created_at, id"); }

bool NodeRecords::is_lost(const std::optional<NodeId>& id) {
  return id && !run(db_, "SELECT 1 FROM nodes WHERE id = ?1 AND state = 'lost'", id).empty();
}

bool NodeRecords::has_machines(const NodeId& node) {
  return !run(db_,
              "SELECT 1 FROM sandboxes WHERE node_id = ?1 AND state NOT IN ('stopped', 'failed') "
              "LIMIT 1",
              node)
              .empty();
}

}  // namespace space::store
