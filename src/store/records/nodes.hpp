#pragma once

#include "model/node.hpp"

namespace space::store {

class Connection;

// Queries on the worker nodes of a cluster.
class NodeRecords {
 public:
  explicit NodeRecords(Connection& db) : db_(db) {}

  void save(const Node& node);
  std::optional<Node> find(const NodeId& id);
  // Returns all nodes, oldest first.
  std::vector<Node> list();
  // Returns whether the node has been declared lost. Returns false for an empty `id`.
  bool is_lost(const std::optional<NodeId>& id);
  // Returns whether the node has a sandbox that has not stopped or failed.
  bool has_machines(const NodeId& node);

 private:
  Connection& db_;
};

}  // namespace space::store
