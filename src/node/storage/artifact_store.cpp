#include "node/storage/artifact_store.hpp"

#include "node/storage/chunk_index.hpp"

namespace space::node {
namespace {

Task<> make_artifact(const ObjectId& id, const std::vector<fs::path>& sources,
                     const ArtifactStore::Fetch& fetch, fs::path draft) {
  const auto source =
      std::ranges::find_if(sources, [](const fs::path& path) { return fs::exists(path); });
  if (source != sources.end()) {
    co_await offload([&] {
      link_or_copy(*source, draft);
      sync_path(draft);
    });
  } else if (fetch) {
    co_await fetch(id, draft);
    // Engines run as unprivileged users.
    fs::permissions(draft, fs::perms{0555});
  } else {
    throw damaged_object(id, "it is missing");
  }
}

}  // namespace

void Artifacts::verify_image() const {
  if (const auto problem = find_damage(image, Check::if_stamp_differs))
    throw damaged_object(leases.at(0).id(), *problem);
}

std::vector<ObjectId> artifacts_of(const MachineConfig& config) {
  std::vector<ObjectId> ids{config.image.object()};
  for (const auto& [name, pin] : config.kit) ids.push_back({ObjectKind::pins, pin});
  return ids;
}

std::string ArtifactStore::checksum_once(const fs::path& file) {
  const Stamp stamp = Stamp::of(open_file(file, O_RDONLY));
  const std::scoped_lock lock{checksums_mutex_};
  std::string& checksum =
      checksums_[cat(file, ' ', stamp.inode, ' ', stamp.size, ' ', stamp.modified_ns)];
  if (checksum.empty()) checksum = checksum_of(file);
  return checksum;
}

Task<std::map<std::string, std::string>> ArtifactStore::pin_engine(
    const runtime::Runtime& runtime) {
  runtime::EngineFiles files;
  std::map<std::string, std::string> pins;
  co_await offload([&] {
    files = runtime.engine_files();
    for (const auto& [name, file] : files) pins[name] = checksum_once(file);
  });
  for (const auto& installed : files) {
    const fs::path& file = installed.second;
    const ObjectStore::Lease pin = objects_.lease({ObjectKind::pins, pins.at(installed.first)});
    installed_[file] = pin;
    co_await ObjectStore::provide(pin, [&](fs::path draft) {
      return offload([&file, draft = std::move(draft)] {
        // A copy and not a link, since the original may be overwritten in place.
        clone_file(file, draft);
        fs::permissions(draft, fs::perms{0555});
        sync_path(draft);
      });
    });
  }
  co_return pins;
}

Task<ObjectStore::Lease> ArtifactStore::provide(ObjectId id, std::vector<fs::path> sources,
                                                const Fetch& fetch) {
  const ObjectStore::Lease object = objects_.lease(id);
  const auto make = [&](fs::path draft) {
    return make_artifact(id, sources, fetch, std::move(draft));
  };
  const auto is_damaged = [&](const fs::path& file) {
    if (!find_damage(file, Check::if_stamp_differs)) return false;
    sources.clear();  // They may be links to the same file.
    return true;
  };
  if (fetch) {
    co_await ObjectStore::repair(object, is_damaged, make);
  } else {
    co_await ObjectStore::provide(object, make);
  }
  co_return object;
}

Task<Artifacts> ArtifactStore::lease(MachineConfig config, fs::path folder, Fetch fetch) {
  Artifacts artifacts;
  std::vector<fs::path> sources{folder / "image"};
  if (config.image.is_system()) sources.emplace_back(config.image.file);
  artifacts.leases.push_back(co_await provide(config.image.object(), sources, fetch));
  artifacts.image = artifacts.leases.back().path();
  for (const auto& [name, pin] : config.kit) {
    const ObjectId id{ObjectKind::pins, pin};
    sources = {folder / cat("kit.", name)};
    artifacts.leases.push_back(co_await provide(id, sources, fetch));
    artifacts.engine_files[name] = artifacts.leases.back().path();
  }
  co_return artifacts;
}

Task<> ArtifactStore::verify_engine(MachineConfig config) {
  for (const auto& [name, pin] : config.kit) {
    const ObjectStore::Lease object = objects_.lease({ObjectKind::pins, pin});
    if (!object.exists() || co_await offload([&] { return checksum_of(object.path()); }) == pin)
      continue;
    co_await ObjectStore::remove(object);
    throw damaged_object(object.id(),
                         cat("it is the engine's ", name, ", and does not match its checksum"));
  }
}

}  // namespace space::node
