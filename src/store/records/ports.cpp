#include "store/records/ports.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<ExposedPort> kPorts{"exposures", "sandbox_id, port"};

}  // namespace

void PortRecords::save(const ExposedPort& port) { kPorts.save(db_, port); }

std::optional<ExposedPort> PortRecords::find(const SandboxId& sandbox, int64_t port) {
  return kPorts.one(db_, "WHERE sandbox_id = ?1 AND port = ?2", sandbox, port);
}

std::vector<ExposedPort> PortRecords::list(const SandboxId& sandbox) {
  return kPorts.all(db_, "WHERE sandbox_id = ?1 ORDER BY port", sandbox);
}

}  // namespace space::store
