#pragma once

#include <optional>

#include "base/json.hpp"
#include "model/ids.hpp"

namespace space::store {

class Connection;

// What a sandbox's egress log held on the nodes of a cluster that it has left.
class EgressLogRecords {
 public:
  explicit EgressLogRecords(Connection& db) : db_(db) {}

  void save(const SandboxId& sandbox, const json::value& entries);
  std::optional<json::value> find(const SandboxId& sandbox);
  void remove(const SandboxId& sandbox);

 private:
  Connection& db_;
};

}  // namespace space::store
