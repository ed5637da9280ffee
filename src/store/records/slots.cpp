#include "store/records/slots.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Slot> kSlots{"slots"};

}  // namespace

void SlotRecords::save(const Slot& slot) { kSlots.save(db_, slot); }

std::optional<Slot> SlotRecords::find(const SandboxId& id) {
  return kSlots.one(db_, "WHERE id = ?1", id);
}

std::optional<Slot> SlotRecords::find_best_ready(const std::string& digest, const Size& size,
                                                 const Resources& required) {
  return kSlots.one(
      db_,
      "WHERE digest = ?1 AND is_ready = 1 AND ((vcpu, memory_mib, disk_mib) = (?2, ?3, ?4) OR "
      "(pool_id IS NOT NULL AND vcpu = COALESCE(?5, vcpu) AND memory_mib = COALESCE(?6, "
      "memory_mib) "
      "AND disk_mib = COALESCE(?7, disk_mib))) "
      "ORDER BY pool_id IS NULL, (vcpu, memory_mib, disk_mib) <> (?2, ?3, ?4), created_at LIMIT 1",
      digest, size.vcpu, size.memory_mib, size.disk_mib, required.vcpu, required.memory_mib,
      required.disk_mib);
}

std::vector<Slot> SlotRecords::list() { return kSlots.all(db_, "ORDER BY created_at, id"); }

void SlotRecords::remove(const Slot& slot) { run(db_, "DELETE FROM slots WHERE id = ?1", slot.id); }

}  // namespace space::store
