#include "node/storage/snapshot_folder.hpp"

#include "base/crypto.hpp"
#include "base/json_file.hpp"
#include "node/storage/baseline.hpp"
#include "node/storage/chunk_index.hpp"

namespace space::node {

Error damaged(std::string_view problem) {
  return Error(Code::failed_precondition, "the snapshot is damaged: ", problem)
      .with("reason", "snapshot_damaged");
}

std::string Manifest::text() const {
  json::value value = to_json(*this);
  value.as_object().emplace("checksum", sha256_hex(to_text(value)));
  return to_text(value);
}

Manifest Manifest::parse(std::string_view text) {
  std::optional<Manifest> manifest;
  try {
    json::value value = parse_json(text, "it");
    const json::value checksum = value.at("checksum");
    // The checksum is the last key, so erasing it keeps the other keys in the order that was
    // hashed.
    value.as_object().erase("checksum");
    if (checksum.as_string() == sha256_hex(to_text(value))) manifest = from_json<Manifest>(value);
  } catch (const std::exception&) {
    manifest.reset();
  }
  if (!manifest) throw damaged(cat(SnapshotFolder::kManifest, " is missing or has changed"));
  if (manifest->format > Manifest{}.format)
    throw Error(Code::failed_precondition,
                "the snapshot was written by a newer SPACE: upgrade this binary");
  const auto require_plain = [](std::string_view name) {
    if (name.empty() || name.starts_with('.') || !is_alphanumeric_or(name, "._-"))
      throw damaged("it names a file elsewhere");
  };
  for (const Part& part : manifest->parts) {
    require_plain(part.name);
    if (!part.object.empty()) require_plain(part.object);
  }
  for (const auto& [name, pin] : manifest->origin.kit) {
    require_plain(name);
    require_plain(pin);
  }
  return std::move(*manifest);
}

SnapshotFolder::SnapshotFolder(fs::path path)
    : path_(std::move(path)), manifest_(Manifest::parse(read_file_or_empty(path_ / kManifest))) {}

void SnapshotFolder::verify(const Part& part) const {
  const fs::path file = path_ / part.name;
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(file, error));
  if (error) throw damaged(cat(part.name, " is missing"));
  if (size != part.size)
    throw damaged(cat(part.name, " has ", size, " bytes, and had ", part.size));
  if (manifest_.format == 2) {
    if (checksum_of(file) != part.checksum)
      throw damaged(cat(part.name, " does not match its checksum"));
    return;
  }
  const Check when = part.holds_memory() ? Check::unless_cached : Check::if_stamp_differs;
  if (const auto problem = find_damage(file, when, part.checksum)) throw damaged(*problem);
}

void SnapshotFolder::verify() const {
  for (const Part& part : manifest_.parts) {
    if (!part.is_pin) verify(part);
  }
}

void SnapshotFolder::verify_disk() const {
  for (const Part& part : manifest_.parts) {
    if (part.name == kDisk) verify(part);
  }
}

void SnapshotFolder::unpack_disk(const SandboxDir& dir) const {
  make_folder(dir.folder, 0700);
  clone_file(path_ / kDisk, dir.disk());
  Baseline{dir}.set_disk(path_ / kDisk);
  save_json_file(dir.origin(), manifest_.origin, {.durable = false});
}

runtime::SnapshotFiles SnapshotFolder::unpack_memory(const SandboxDir& dir,
                                                     const runtime::Traits& traits) const {
  fs::path memory = path_ / runtime::SnapshotFiles::kMemory;
  if (!traits.saves_diffs) return {path_, memory};
  const Baseline baseline{dir};
  if (manifest_.format == 2) memory = merge_memory_layers(baseline.memory());
  baseline.track_memory_from(memory);
  return {path_, memory};
}

SnapshotFolder SnapshotFolder::flatten(const fs::path& folder) const {
  make_folder(folder, 0700);
  Manifest flat = manifest_;
  std::erase_if(flat.parts, [](const Part& part) { return part.name.starts_with("memory."); });
  for (const Part& part : flat.parts) {
    if (!part.is_pin) link_or_copy(path_ / part.name, folder / part.name);
  }
  const fs::path memory = merge_memory_layers(folder / "memory.0");
  flat.parts.push_back(
      {memory.filename(), static_cast<int64_t>(fs::file_size(memory)), checksum_of(memory)});
  write_file(folder / kManifest, flat.text(), 0600);
  return SnapshotFolder{folder};
}

// Format 2 stores an engine's diffs as they are, in the files memory.0, memory.1 and so on. Returns
// the file that has the complete memory.
fs::path SnapshotFolder::merge_memory_layers(const fs::path& merged) const {
  const auto layer = [&](size_t index) { return path_ / cat("memory.", index); };
  const auto count = static_cast<size_t>(std::ranges::count_if(
      manifest_.parts, [](const Part& part) { return part.name.starts_with("memory."); }));
  if (count == 1) return layer(0);
  clone_file(layer(0), merged);
  const Fd target = open_file(merged, O_WRONLY);
  for (size_t i = 1; i < count; ++i) copy_extents(open_file(layer(i), O_RDONLY), target);
  fs::permissions(merged, fs::perms{0444});
  return merged;
}

}  // namespace space::node
