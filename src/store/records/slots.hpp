#pragma once

#include "model/pool.hpp"

namespace space::store {

class Connection;

// Queries on slots: machines that were started in advance and wait for a create request.
class SlotRecords {
 public:
  explicit SlotRecords(Connection& db) : db_(db) {}

  void save(const Slot& slot);
  std::optional<Slot> find(const SandboxId& id);
  // Returns the best ready slot of the release `digest`. A slot qualifies if it has exactly `size`,
  // or if it belongs to a pool and matches the values that are set in `required`. A pool's slot is
  // preferred, then one of exactly `size`, then the oldest.
  std::optional<Slot> find_best_ready(const std::string& digest, const Size& size,
                                      const Resources& required);
  // Returns all slots, oldest first.
  std::vector<Slot> list();
  void remove(const Slot& slot);

 private:
  Connection& db_;
};

}  // namespace space::store
