#include "node/storage/archive.hpp"

#include "base/crypto.hpp"
#include "base/defer.hpp"
#include "base/fault.hpp"

namespace space::node {

namespace {

// Returns the number of the 30-day period, or term, that contains `time`.
int64_t term_of(Time time) { return time.time_since_epoch() / std::chrono::days{30}; }

// Returns true for a pin of the current or the previous term. An upload on another node may be
// relying on such a pin, even if no snapshot lists it yet.
bool may_be_counted_on(std::string_view name, Time time) {
  return number_after(name.substr(name.rfind('_') + 1), "term") >= term_of(time) - 1;
}

// Returns the name of the file that the blob `key` is a chunk of.
std::string name_in(const std::string& key) {
  const std::string part = fs::path{key}.filename();
  return part.substr(0, part.find('_'));
}

}  // namespace

// The name includes the id of the encryption key, so that a file which was uploaded with another
// key, or with none, is uploaded again.
std::string Archive::name_for(const SnapshotId& id, const Part& part) const {
  std::string name = cat(part.object, '_', codec_.key_id());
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
    codec_.send_file(files() + names[i], snapshot.path() / parts[i].name);
  fault_point("snapshot.uploading");
  codec_.send(entry(id, "manifest"), snapshot.manifest().text());
}

void Archive::download(const SnapshotId& id, const fs::path& folder, Pins& pins) {
  const Manifest manifest = Manifest::parse(codec_.receive(entry(id, "manifest")));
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
      codec_.receive_file(cat(files(), names[i]), file);
    };
    if (!part.is_pin) {
      fetch(folder / part.name);
      // The engine reads the file as an unprivileged user.
      fs::permissions(folder / part.name, fs::perms{0444});
      continue;
    }
    const fs::path image = manifest.origin.image.file;
    if (part.name == SnapshotFolder::kImage && fs::exists(image)) pins.keep_as(part.object, image);
    pins.provide(part.object, fetch);
    pins.link(part.object, folder / part.name);
  }
  // Nothing is fsynced. If a power cut damages this copy, its checksums reveal that, and it is
  // downloaded again.
  write_file(folder / SnapshotFolder::kManifest, manifest.text(), 0600);
}

bool Archive::holds(const SnapshotId& id) {
  try {
    return codec_.has(entry(id, "manifest"));
  } catch (const Error&) {
    return false;
  }
}

bool Archive::needs(const SnapshotId& id) {
  const std::string manifest = entry(id, "manifest");
  return encrypts() ? !codec_.is_encrypted(manifest) : !store_->get(manifest);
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
  codec_.send_file(stem(folder, name) + codec_.key_id(), file);
  if (encrypts()) remove_by_prefix(folder, stem(folder, name) + '.');
}

void Archive::get_file(const std::string& folder, const std::string& name, const fs::path& file,
                       const std::optional<std::string>& sha256) {
  const std::string unencrypted = stem(folder, name);
  const fs::path draft = cat(file, ".part");
  fs::remove(draft);
  const Defer cleanup{[&] { ::unlink(draft.c_str()); }};
  if (!encrypts() || has_file(folder, name) || !store_->get(unencrypted + ".0")) {
    codec_.receive_file(unencrypted + codec_.key_id(), draft);
  } else if (sha256) {
    blobs::ChunkCodec{*store_, ""}.receive_file(unencrypted, draft);
    if (Sha256::of_file(draft) != *sha256)
      throw Error(Code::failed_precondition, unencrypted,
                  " in the blob store is not encrypted, and does not match its digest");
  } else {
    // This throws, with a message that explains why an unencrypted file is refused.
    codec_.receive_file(unencrypted, draft);
  }
  fs::permissions(draft, fs::perms{0644});
  sync_path(draft);
  fs::rename(draft, file);
}

std::set<std::string> Archive::needed_files(const std::string& folder,
                                            std::set<std::string> names) {
  if (names.empty()) return names;
  std::set<std::string> whole;
  std::set<std::string> unencrypted;
  for (const std::string& key : store_->list(cat(root_, '/', folder, '/'))) {
    const std::string name = name_in(key);
    if (key.ends_with(".0")) whole.insert(name);
    if (encrypts() && key.starts_with(stem(folder, name) + '.')) unencrypted.insert(name);
  }
  std::erase_if(names, [&](const std::string& name) {
    return whole.contains(name) && !unencrypted.contains(name);
  });
  return names;
}

bool Archive::has_file(const std::string& folder, const std::string& name) {
  return codec_.has(cat(stem(folder, name), codec_.key_id(), ".0"));
}

std::set<std::string> Archive::list_files(const std::string& folder) {
  std::set<std::string> names;
  for (const std::string& key : store_->list(cat(root_, '/', folder, '/')))
    names.insert(name_in(key));
  return names;
}

void Archive::remove_file(const std::string& folder, const std::string& name) {
  remove_by_prefix(folder, stem(folder, name));
}

void Archive::remove_by_prefix(const std::string& folder, const std::string& prefix) {
  std::vector<std::string> keys = store_->list(cat(root_, '/', folder, '/'));
  // Sort, so that NAME.0, which marks a file as complete, is removed first.
  std::ranges::sort(keys);
  for (const std::string& key : keys) {
    if (key.starts_with(prefix)) store_->remove(key);
  }
}

bool Archive::sweep(Time time) {
  const std::unique_lock lock{sweeping_, std::try_to_lock};
  if (!lock) return false;
  // List the files before reading the `uses` lists. An upload writes its list first, so every file
  // seen here that is in use appears in a list.
  std::vector<std::string> keys = store_->list(files());
  std::set<std::string, std::less<>> used;
  for (const SnapshotId& id : list()) {
    const std::optional<std::string> uses = store_->get(entry(id, "uses"));
    if (!uses)
      throw damaged(entry(id, "uses") +
                    " is missing from the blob store, so nothing there is collected");
    for (const std::string_view name : split(*uses, '\n')) used.emplace(name);
  }
  // Sort, so that NAME.0, which marks a file as complete, is removed first.
  std::ranges::sort(keys);
  for (const std::string& key : keys) {
    // Cut the key at its first dot, not its last. A store in a folder also lists the temporary
    // files of chunks that are being written, which have further suffixes.
    const std::string name = key.substr(0, key.find('.', files().size())).substr(files().size());
    if (!used.contains(name) && !may_be_counted_on(name, time)) store_->remove(key);
  }
  return true;
}

}  // namespace space::node
