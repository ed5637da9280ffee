#include "node/storage/gc/inventory.hpp"

#include "node/storage/image_store.hpp"

namespace space::node {

template <class Parse>
Inventory::Object InventoryTaker::read(const fs::path& file, const Parse& parse) {
  std::error_code missing;
  const fs::file_time_type modified = fs::last_write_time(file, missing);
  if (missing) return {};
  const auto before = known_before_.find(file);
  try {
    const bool is_known = before != known_before_.end() && before->second.modified == modified;
    const Known known{modified, is_known ? before->second.object : parse()};
    return known_.emplace(file, known).first->second.object;
  } catch (const Error&) {
    if (fs::exists(file)) throw;
    return {};
  }
}

Inventory::Object InventoryTaker::describe(const ObjectId& id) {
  const fs::path path = core_.objects.path_of(id);
  switch (id.kind) {
    case ObjectKind::snapshots:
    case ObjectKind::bases:
      return read(path / SnapshotFolder::kManifest, [&] {
        const Manifest manifest = SnapshotFolder{path}.manifest();
        return Inventory::Object{.references = artifacts_of(manifest.origin),
                                 .stays_on_node = manifest.stays_on_node};
      });
    case ObjectKind::layers:
      return read(path, [&] {
        const LayerNote note = load_json_file<LayerNote>(path).value_or(LayerNote{});
        return Inventory::Object{.references = {{ObjectKind::images, note.file_digest}},
                                 .is_published = note.is_published};
      });
    case ObjectKind::images:
      return read(ChunkIndex::path_for(path), [&] {
        Inventory::Object image;
        const auto head = ChunkIndex::load_head(path).value_or(ChunkIndex::Head{});
        for (const std::string& key : head.lineage)
          image.references.push_back({ObjectKind::layers, key});
        return image;
      });
    default:
      return {};
  }
}

Inventory InventoryTaker::take() {
  known_before_ = std::exchange(known_, {});
  Inventory inventory;
  for (const ObjectKind kind : kObjectKinds) {
    for (auto& [id, files] : core_.objects.list(kind)) {
      Inventory::Object& object = inventory.objects[id];
      try {
        object = describe(id);
      } catch (const Error& error) {
        // A damaged base or note has no references, and so counts as garbage.
        if (kind == ObjectKind::snapshots) inventory.unreadable[id.name] = error.what();
      }
      object.files = std::move(files);
      for (const fs::path& file : object.files) {
        std::error_code gone;
        const auto modified = std::chrono::file_clock::to_sys(fs::last_write_time(file, gone));
        if (!gone)
          object.last_used = std::max(object.last_used, std::chrono::floor<Duration>(modified));
      }
    }
  }
  for (const SandboxId& id : core_.table.residents()) {
    const SandboxDir dir = core_.table.dir_of(id);
    try {
      const Inventory::Object sandbox = read(dir.origin(), [&] {
        return Inventory::Object{.references = artifacts_of(dir.load_config())};
      });
      inventory.used_by_sandboxes.insert(sandbox.references.begin(), sandbox.references.end());
    } catch (const Error& error) {
      inventory.unreadable[id.str()] = error.what();
    }
  }
  for (const Release& release : system_releases(core_.settings.system_dir))
    inventory.system_images.insert({ObjectKind::pins, release.file_digest});
  return inventory;
}

}  // namespace space::node
