#include "node/storage/gc/plan.hpp"

namespace space::node {
namespace {

class Marker {
 public:
  Marker(const Inventory& inventory, const WantedObjects& wanted, const std::set<ObjectId>& in_use)
      : inventory_(inventory), in_use_(in_use), needed_(inventory.used_by_sandboxes) {
    for (const SnapshotId& id : wanted.snapshots) wanted_.insert({ObjectKind::snapshots, id.str()});
    for (const auto& [digest, org] : wanted.images) wanted_.insert({ObjectKind::images, digest});
    for (const Volume& volume : wanted.volumes)
      wanted_.insert({ObjectKind::volumes, volume.id.str()});
    for (const RecordingPart& part : wanted.recordings)
      wanted_.insert({ObjectKind::recordings, part.id.str()});
    // Each step may depend on the marks of the one before it.
    mark_from(ObjectKind::snapshots, [&](const ObjectId& id) { return is_wanted(id); }, needed_);
    // A base does not keep its release's image from being evicted. It goes when that has.
    std::set<ObjectId> of_bases;
    mark_from(ObjectKind::bases, [&](const ObjectId& id) { return is_live_base(id); }, of_bases);
    std::ranges::copy_if(of_bases, std::inserter(needed_, needed_.end()),
                         [](const ObjectId& id) { return id.kind == ObjectKind::pins; });
    mark_from(
        ObjectKind::images,
        [&](const ObjectId& id) { return is_wanted(id) || needed_.contains(id); }, needed_);
    mark_from(ObjectKind::layers, [&](const ObjectId& id) { return is_live_note(id); }, cached_);
  }

  // Returns the list of `plan` that the object belongs in.
  std::vector<ObjectId>& list_for(const ObjectId& id, CollectionPlan& plan, bool has_remote) const {
    std::vector<ObjectId>& stored = has_remote ? plan.copies : plan.kept;
    // Any image or pin could be the one that an unreadable sandbox or snapshot needs.
    const bool is_needed = needed_.contains(id) || has_unknown_references();
    switch (id.kind) {
      case ObjectKind::snapshots:
        if (!wanted_.contains(id)) return plan.garbage;
        return inventory_.objects.at(id).stays_on_node ? plan.kept : stored;
      case ObjectKind::volumes:
      case ObjectKind::recordings:
        return wanted_.contains(id) ? plan.kept : plan.garbage;
      case ObjectKind::bases:
        return is_live_base(id) ? plan.copies : plan.garbage;
      case ObjectKind::layers:
        return is_live_note(id) ? plan.kept : plan.garbage;
      case ObjectKind::mounts:
        return plan.build_cache;
      case ObjectKind::pins:
        if (is_needed) return plan.kept;
        return inventory_.system_images.contains(id) ? plan.copies : plan.garbage;
      case ObjectKind::images:
        break;
    }
    if (is_needed) return plan.kept;
    if (wanted_.contains(id)) return stored;
    return cached_.contains(id) ? plan.build_cache : plan.garbage;
  }

 private:
  template <class IsLive>
  void mark_from(ObjectKind kind, const IsLive& is_live, std::set<ObjectId>& marks) const {
    for (const auto& [id, object] : inventory_.objects) {
      if (id.kind == kind && is_live(id))
        marks.insert(object.references.begin(), object.references.end());
    }
  }

  bool is_wanted(const ObjectId& id) const { return wanted_.contains(id) || in_use_.contains(id); }

  bool is_live_base(const ObjectId& id) const {
    const std::vector<ObjectId>& references = inventory_.objects.at(id).references;
    if (references.empty()) return false;
    const ObjectId& image = references.front();
    return in_use_.contains(id) || inventory_.system_images.contains(image) ||
           (is_wanted(image) && inventory_.objects.contains(image));
  }

  bool is_live_note(const ObjectId& id) const {
    const Inventory::Object& note = inventory_.objects.at(id);
    return !note.references.empty() && inventory_.objects.contains(note.references.front()) &&
           (!note.is_published || needed_.contains(id) || in_use_.contains(id));
  }

  bool has_unknown_references() const {
    return std::ranges::any_of(inventory_.unreadable, [&](const auto& entry) {
      return SandboxId::is_valid(entry.first) || is_wanted({ObjectKind::snapshots, entry.first});
    });
  }

  const Inventory& inventory_;
  const std::set<ObjectId>& in_use_;
  std::set<ObjectId> wanted_;  // What the control plane's records name.
  std::set<ObjectId> needed_;  // What a sandbox or another live object refers to.
  std::set<ObjectId> cached_;  // The images that a layer's note leads to.
};

}  // namespace

CollectionPlan plan_collection(const Inventory& inventory, const WantedObjects& wanted,
                               const std::set<ObjectId>& in_use, bool has_remote) {
  const Marker marker{inventory, wanted, in_use};
  CollectionPlan plan;
  for (const auto& [id, object] : inventory.objects)
    marker.list_for(id, plan, has_remote).push_back(id);
  for (std::vector<ObjectId>* cache : {&plan.copies, &plan.build_cache}) {
    std::ranges::sort(*cache, std::greater{},
                      [&](const ObjectId& id) { return inventory.objects.at(id).last_used; });
  }
  return plan;
}

}  // namespace space::node
