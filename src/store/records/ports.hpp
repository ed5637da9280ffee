#pragma once

#include "model/session.hpp"

namespace space::store {

class Connection;

// Queries on the ports that sandboxes expose.
class PortRecords {
 public:
  explicit PortRecords(Connection& db) : db_(db) {}

  void save(const ExposedPort& port);
  std::optional<ExposedPort> find(const SandboxId& sandbox, int64_t port);
  // Returns the sandbox's exposed ports, closed ones included, in order of port number.
  std::vector<ExposedPort> list(const SandboxId& sandbox);

 private:
  Connection& db_;
};

}  // namespace space::store
