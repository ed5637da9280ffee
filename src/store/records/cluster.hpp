#pragma once

#include "model/accounts.hpp"

namespace space::store {

class Connection;

// The `cluster` table, whose only row identifies this installation.
class ClusterRecords {
 public:
  explicit ClusterRecords(Connection& db) : db_(db) {}

  void save(const Cluster& cluster);
  // Returns nullopt until the installation has been set up.
  std::optional<Cluster> find();

 private:
  Connection& db_;
};

}  // namespace space::store
