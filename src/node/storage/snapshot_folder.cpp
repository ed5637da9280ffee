#include "node/storage/snapshot_folder.hpp"

#include <fcntl.h>

#include <future>

#include "base/crypto.hpp"
#include "base/json_file.hpp"
#include "base/sparse.hpp"

namespace space::node {
namespace {

constexpr const char* kDisk = "disk.ext4";
constexpr const char* kLayerList = "layers.json";
constexpr size_t kMaxLayers = 8;

struct Layers {
  int format = 1;
  std::vector<Part> parts;  // The memory layers, oldest first.
};
BOOST_DESCRIBE_STRUCT(Layers, (), (format, parts))

std::string layer_name(size_t index) { return cat("memory.", index); }

std::vector<Part> layers_of(const Manifest& manifest) {
  std::vector<Part> layers = manifest.parts;
  std::erase_if(layers, [](const Part& part) { return !part.name.starts_with("memory."); });
  std::ranges::sort(layers, {}, &Part::name);
  return layers;
}

void merge_layers(const fs::path& folder, size_t count, const fs::path& merged) {
  clone_file(folder / layer_name(0), merged);
  const Fd target = open_file(merged, O_WRONLY);
  for (size_t i = 1; i < count; ++i)
    copy_extents(open_file(folder / layer_name(i), O_RDONLY), target);
  fs::permissions(merged, fs::perms{0444});
}

void pass_on_layers(const fs::path& folder, const Manifest& manifest, const SandboxDir& dir) {
  const Layers layers{.parts = layers_of(manifest)};
  for (size_t i = 0; i < kMaxLayers; ++i) fs::remove(dir.folder / layer_name(i));
  for (const Part& part : layers.parts) link_or_copy(folder / part.name, dir.folder / part.name);
  save_json_file(dir.folder / kLayerList, layers, {.durable = false});
}

}  // namespace

Error damaged(std::string_view problem) {
  return Error(Code::failed_precondition, "the snapshot is damaged: ", problem)
      .with("reason", "snapshot_damaged");
}

bool is_damage(const Error& error) { return error.has_reason("snapshot_damaged"); }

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

void SnapshotFolder::verify(const Part& part, bool content) const {
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(path_ / part.name, error));
  if (error) throw damaged(cat(part.name, " is missing"));
  if (size != part.size)
    throw damaged(cat(part.name, " has ", size, " bytes, and had ", part.size));
  if (content && checksum_of(path_ / part.name) != part.checksum)
    throw damaged(cat(part.name, " does not match its checksum"));
}

void SnapshotFolder::verify() const {
  for (const Part& part : manifest_.parts) verify(part, !part.is_pin);
}

void SnapshotFolder::verify_disk() const {
  for (const Part& part : manifest_.parts) {
    if (part.name == kDisk) verify(part, true);
  }
}

void SnapshotFolder::verify_pins(Pins& pins) const {
  for (const Part& part : manifest_.parts) {
    try {
      verify(part, part.is_pin && !part.checksum.empty());
    } catch (const Error&) {
      pins.forget(part.object);
      throw;
    }
  }
}

void SnapshotFolder::unpack_disk(const SandboxDir& dir) const {
  make_folder(dir.folder, 0700);
  clone_file(path_ / kDisk, dir.disk());
  if (dir.needs_image_copy(manifest_.origin.image) && fs::exists(path_ / kImage))
    link_or_copy(path_ / kImage, dir.image());
  save_json_file(dir.origin(), manifest_.origin, {.durable = false});
}

runtime::SnapshotFiles SnapshotFolder::unpack_machine(const SandboxDir& dir,
                                                      const runtime::Traits& traits) const {
  for (const auto& [name, pin] : manifest_.origin.kit)
    link_or_copy(path_ / dir.kit(name).filename(), dir.kit(name));
  if (!traits.saves_diffs) return {path_, path_ / runtime::SnapshotFiles::kMemory};
  pass_on_layers(path_, manifest_, dir);
  const size_t count = layers_of(manifest_).size();
  if (count == 1) return {path_, path_ / layer_name(0)};
  const fs::path merged = dir.folder / runtime::SnapshotFiles::kMemory;
  merge_layers(path_, count, merged);
  return {path_, merged};
}

Draft::Draft(fs::path folder, SandboxDir dir, const runtime::Traits& traits,
             std::string agent_secret)
    : folder_(std::move(folder)), dir_(std::move(dir)), has_layers_(traits.saves_diffs) {
  manifest_ = {.origin = dir_.load_config(), .agent_secret = std::move(agent_secret)};
  fs::remove_all(folder_);
  make_folder(folder_, 0700);

  // The engine resets its record of dirty pages when it saves. So remove the list of layers until
  // this draft is sealed. If it never is, the next save finds no list, and is a full one.
  const auto layers = load_json_file<Layers>(dir_.folder / kLayerList);
  if (!has_layers_ || !layers) return;
  fs::remove(dir_.folder / kLayerList);
  kind_ = runtime::SnapshotKind::diff;
  manifest_.parts = layers->parts;
  for (const Part& part : layers->parts) link_or_copy(dir_.folder / part.name, folder_ / part.name);
}

void Draft::begin_layers(const SandboxDir& dir) {
  save_json_file(dir.folder / kLayerList, Layers{}, {.durable = false});
}

void Draft::copy_disk() const { clone_file(dir_.disk(), folder_ / kDisk); }

void Draft::stack_memory(Use use) {
  const fs::path memory = folder_ / runtime::SnapshotFiles::kMemory;
  if (kind_ == runtime::SnapshotKind::full) punch_holes(memory);
  const size_t count = manifest_.parts.size() + 1;
  fs::rename(memory, folder_ / layer_name(count - 1));
  if (count <= (use == Use::shared ? 1 : kMaxLayers)) return;
  merge_layers(folder_, count, memory);
  for (size_t i = 0; i < count; ++i) fs::remove(folder_ / layer_name(i));
  fs::rename(memory, folder_ / layer_name(0));
  manifest_.parts.clear();
}

void Draft::add_pins(Use use, Pins& pins) {
  const auto add = [&](const std::string& name, const std::string& pin,
                       const std::string& checksum) {
    // A single link means that the file was copied and not linked, so it still needs an fsync.
    if (fs::hard_link_count(folder_ / name) == 1) sync_path(folder_ / name);
    manifest_.parts.push_back(
        {name, static_cast<int64_t>(fs::file_size(folder_ / name)), checksum, pin, true});
  };
  for (const auto& [name, pin] : origin().kit) {
    link_or_copy(dir_.kit(name), folder_ / dir_.kit(name).filename());
    add(dir_.kit(name).filename(), pin, pin);
  }
  const Image& image = origin().image;
  if (use == Use::shared && !fs::exists(dir_.image())) return;
  const std::string pin = image.digest.substr(image.digest.find(':') + 1);
  pins.keep_as(pin, dir_.image_file_for(image));
  pins.link(pin, folder_ / SnapshotFolder::kImage);
  add(SnapshotFolder::kImage, pin, "");
}

int64_t Draft::seal(Use use, Pins& pins) {
  if (has_layers_) stack_memory(use);
  std::vector<fs::path> written{fs::directory_iterator{folder_}, {}};
  std::erase_if(written, [this](const fs::path& file) {
    return std::ranges::count(manifest_.parts, file.filename().native(), &Part::name) > 0;
  });
  // fsync on another thread, so that the writeback overlaps with computing the checksums.
  std::future<void> synced = std::async(std::launch::async, [&] {
    for (const fs::path& file : written)
      ::sync_file_range(open_file(file, O_RDONLY).get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    std::ranges::for_each(written, sync_path);
  });
  for (const fs::path& file : written) {
    manifest_.parts.push_back({file.filename(), static_cast<int64_t>(fs::file_size(file)),
                               checksum_of(file), new_uuid()});
  }
  synced.get();
  add_pins(use, pins);
  replace_file(folder_ / SnapshotFolder::kManifest, manifest_.text());
  sync_path(folder_.parent_path());
  if (has_layers_) pass_on_layers(folder_, manifest_, dir_);

  int64_t bytes = 0;
  for (const fs::path& file : written) bytes += bytes_on_disk(file);
  return bytes;
}

}  // namespace space::node
