#pragma once

#include "model/pool.hpp"

namespace space::store {

class Connection;

// Queries on warm pools, and on the policies for pools and base snapshots.
class PoolRecords {
 public:
  explicit PoolRecords(Connection& db) : db_(db) {}

  void save(const Pool& pool);
  std::optional<Pool> find(const PoolId& id);
  // Returns all pools, oldest first.
  std::vector<Pool> list();
  void remove(const Pool& pool);
  void save_policy(const PoolPolicy& policy);
  // Returns all pool policies, oldest first.
  std::vector<PoolPolicy> list_policies();
  void save_base_policy(const BasePolicy& policy);
  std::vector<BasePolicy> list_base_policies();

 private:
  Connection& db_;
};

}  // namespace space::store
