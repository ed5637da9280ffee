#include "worker/archive.hpp"

#include "base/fault.hpp"

namespace space::worker {

namespace {

int64_t term_of(Time time) { return time.time_since_epoch() / std::chrono::days{30}; }

// By an upload on another node.
bool may_be_counted_on(std::string_view name, Time time) {
  return number_after(name.substr(name.rfind('_') + 1), "term") >= term_of(time) - 1;
}

}  // namespace

// With the key in its name, a file that was sent under another, or none, is sent again.
std::string Archive::name_for(const SnapshotId& id, const Part& part) const {
  std::string name = cat(part.object, '_', parcels_.key_id());
  if (!is_shared_) return name;
  return part.is_pin ? cat(name, "_term", term_of(now())) : cat(name, '_', id);
}

void Archive::upload(const SnapshotId& id, const SnapshotFolder& snapshot) {
  const std::shared_lock lock{sweeping_};
  const std::vector<Part>& parts = snapshot.manifest().parts;
  std::vector<std::string> names;
  names.reserve(parts.size());
  for (const Part& part : parts) names.push_back(name_for(id, part));
  store_->put(entry(id, "uses"), join(names, "\n"));
  for (size_t i = 0; i < parts.size(); ++i)
    parcels_.send_file(files() + names[i], snapshot.path() / parts[i].name);
  fault_point("snapshot.uploading");
  parcels_.send(entry(id, "manifest"), snapshot.manifest().text());
}

void Archive::download(const SnapshotId& id, const fs::path& folder, Pins& pins) {
  const Manifest manifest = Manifest::parse(parcels_.receive(entry(id, "manifest")));
  const std::string uses = store_->get(entry(id, "uses")).value_or("");
  const std::vector<std::string_view> names = split(uses, '\n');
  if (names.size() != manifest.parts.size())
    throw damaged(entry(id, "uses") + " in the blob store has changed");
  make_folder(folder, 0700);
  for (size_t i = 0; i < names.size(); ++i) {
    const Part& part = manifest.parts[i];
    if (!names[i].starts_with(part.object + '_'))
      throw damaged(entry(id, "uses") + " in the blob store has changed");
    const auto fetch = [&](const fs::path& file) {
      parcels_.receive_file(cat(files(), names[i]), file);
    };
    if (!part.is_pin) {
      fetch(folder / part.name);
      fs::permissions(folder / part.name, fs::perms{0444});  // An engine reads it as its own user.
      continue;
    }
    const fs::path image = manifest.origin.image.file;
    if (part.name == SnapshotFolder::kImage && fs::exists(image)) pins.keep_as(part.object, image);
    pins.provide(part.object, fetch);
    pins.link(part.object, folder / part.name);
  }
  // Nothing is synced: if a power cut spoils this copy, its checksums say so and it is fetched
  // again.
  write_file(folder / SnapshotFolder::kManifest, manifest.text(), 0600);
}

bool Archive::holds(const SnapshotId& id) {
  try {
    return !parcels_.receive(entry(id, "manifest")).empty();
  } catch (const Error&) {
    return false;
  }
}

std::set<SnapshotId> Archive::list() {
  std::set<SnapshotId> ids;
  for (const std::string& key : store_->list(root_ + "/snapshots/")) {
    const std::string name = fs::path{key}.stem();
    if (SnapshotId::is_valid(name)) ids.insert(SnapshotId::parse(name));
  }
  return ids;
}

void Archive::remove(const SnapshotId& id) {
  for (const char* kind : {"manifest", "uses"}) store_->remove(entry(id, kind));
}

void Archive::put_file(const std::string& folder, const std::string& name, const fs::path& file) {
  parcels_.send_file(cat(root_, '/', folder, '/', name, '_', parcels_.key_id()), file);
}

void Archive::get_file(const std::string& folder, const std::string& name, const fs::path& file) {
  std::string stored = cat(root_, '/', folder, '/', name, '_');
  if (store_->get(cat(stored, parcels_.key_id(), ".0"))) stored += parcels_.key_id();
  const fs::path draft = cat(file, ".part");
  fs::remove(draft);
  parcels_.receive_file(stored, draft);
  fs::permissions(draft, fs::perms{0644});
  sync_path(draft);
  fs::rename(draft, file);
}

bool Archive::has_file(const std::string& folder, const std::string& name) {
  return store_->get(cat(root_, '/', folder, '/', name, '_', parcels_.key_id(), ".0")).has_value();
}

std::set<std::string> Archive::list_files(const std::string& folder) {
  std::set<std::string> names;
  for (const std::string& key : store_->list(cat(root_, '/', folder, '/'))) {
    const std::string name = fs::path{key}.filename();
    names.insert(name.substr(0, name.find('_')));
  }
  return names;
}

void Archive::remove_file(const std::string& folder, const std::string& name) {
  std::vector<std::string> keys = store_->list(cat(root_, '/', folder, '/'));
  std::ranges::sort(keys);  // So that NAME.0, which says that a file is whole, goes first.
  for (const std::string& key : keys) {
    if (fs::path{key}.filename().native().starts_with(name + '_')) store_->remove(key);
  }
}

bool Archive::sweep(Time time) {
  const std::unique_lock lock{sweeping_, std::try_to_lock};
  if (!lock) return false;
  // Before the uses, which an upload writes first.
  std::vector<std::string> keys = store_->list(files());
  std::set<std::string, std::less<>> used;
  for (const SnapshotId& id : list()) {
    const std::optional<std::string> uses = store_->get(entry(id, "uses"));
    if (!uses)
      throw damaged(entry(id, "uses") +
                    " is missing from the blob store, so nothing there is collected");
    for (const std::string_view name : split(*uses, '\n')) used.emplace(name);
  }
  std::ranges::sort(keys);  // So that NAME.0, which says that a file is whole, goes first.
  for (const std::string& key : keys) {
    // From the first dot, since a folder also lists the drafts of parts that are being written.
    const std::string name = key.substr(0, key.find('.', files().size())).substr(files().size());
    if (!used.contains(name) && !may_be_counted_on(name, time)) store_->remove(key);
  }
  return true;
}

}  // namespace space::worker
