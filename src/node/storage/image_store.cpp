#include "node/storage/image_store.hpp"

#include "base/crypto.hpp"
#include "base/defer.hpp"
#include "base/fault.hpp"
#include "base/json_file.hpp"
#include "base/log.hpp"
#include "node/storage/relatives.hpp"

namespace space::node {
namespace {

// The organisation is part of the digest, so two organisations never share a private image.
std::string image_digest(const OrgId& org, const ChunkIndex& index) {
  Sha256 hash;
  hash.add(cat(org, ' ', index.head.stamp.size));
  for (const Chunk& chunk : index.chunks) hash.add(cat(' ', chunk.number, ' ', chunk.digest));
  return hash.hex();
}

// An image made from a system image belongs to no organisation, and version 0.1 hashed whole files.
bool has_digest_of(const Release& release, const fs::path& file) {
  const ChunkIndex index = index_with_digests(file);
  return image_digest(release.org_id, index) == release.file_digest ||
         image_digest({}, index) == release.file_digest ||
         Sha256::of_file(file) == release.file_digest;
}

Error unverified_image(const std::string& entry) {
  return Error(Code::failed_precondition, entry,
               " in the blob store is not encrypted, and does not match its digest");
}

bool is_damaged_image(const fs::path& file) {
  return find_damage(file, Check::if_stamp_differs).has_value();
}

std::string image_entries(const std::string& digest) {
  return cat("images/", digest, kCopySeparator);
}

// A note is not fsynced, so a power cut may have left an empty one.
std::optional<LayerNote> load_note(const fs::path& file) {
  try {
    return load_json_file<LayerNote>(file);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Task<ImageLease> ImageStore::lease(Release release) {
  if (release.is_system()) {
    const Image image = system_image(system_dir_, release);
    co_return ImageLease{image, objects_.lease(image.object())};
  }
  const ObjectStore::Lease file = objects_.lease({ObjectKind::images, release.file_digest});
  std::string damage;
  const auto is_damaged = [&](const fs::path& path) {
    damage = find_damage(path, Check::if_stamp_differs).value_or("");
    return !damage.empty();
  };
  co_await ObjectStore::repair(
      file, is_damaged, [&](fs::path draft) { return fetch(release, std::move(draft), damage); });
  co_return ImageLease{Image::of(release, file.path()), file};
}

Task<> ImageStore::fetch(const Release& release, fs::path target, const std::string& damage) {
  if (remote_ == nullptr && !damage.empty())
    throw Error(Code::failed_precondition, "the image of ", release.digest, " is damaged: ", damage,
                ". Import or build it again with --force");
  if (remote_ == nullptr)
    throw Error(Code::failed_precondition, "the image of ", release.digest,
                " is not on this node: if it is in a blob store, name that in --blob-store");
  if (!damage.empty()) log::warn("an image will be fetched again, since ", damage);
  co_await offload([&] {
    download(release, target);
    // The engine reads the file as an unprivileged user.
    fs::permissions(target, fs::perms{0644});
  });
}

void ImageStore::download(const Release& release, const fs::path& target) {
  const std::string item = "images/" + release.file_digest;
  std::optional<Error> first_problem;
  for (const std::string& entry : remote_->list(image_entries(release.file_digest))) {
    try {
      return download(release, entry, target);
    } catch (const Error& error) {
      if (error.code() != Code::failed_precondition) throw;
      if (!first_problem) first_problem = error;
      fs::remove(target);
    }
  }
  if (remote_->legacy().has(item))
    return remote_->legacy().fetch(item, target, release.file_digest);
  throw first_problem.value_or(
      Error(Code::failed_precondition, item, " is missing from the blob store"));
}

void ImageStore::download(const Release& release, const std::string& entry,
                          const fs::path& target) {
  // An unencrypted image can be used although a key is set, because our records have its digest.
  const bool is_plain =
      remote_->encrypts() && remote_->state_of(entry) == RemoteStore::State::unencrypted;
  const std::optional<RemoteEntry> found =
      is_plain ? remote_->find_plain(entry) : remote_->find(entry);
  if (!found) throw Error(Code::failed_precondition, entry, " in the blob store is incomplete");
  const RemoteFile& file = found->file("image");
  if (file.index.head.stamp.size != release.size_bytes && is_plain) throw unverified_image(entry);
  std::vector<fs::path> others;
  for (const auto& [id, files] : objects_.list(ObjectKind::images))
    others.push_back(objects_.path_of(id));
  remote_->download(*found, file, target, closest_relatives(file.index.head.lineage, others));
  if (is_plain && !has_digest_of(release, target)) throw unverified_image(entry);
}

Task<LayerStack> ImageStore::stack_of(Release release) {
  const ImageLease base = co_await lease(release);
  if (!release.layers.empty()) co_return LayerStack{release.layers, base.file};
  // A system image, or one of version 0.1, may be on a file system from which it cannot be cloned.
  // So it is copied once, as a first layer.
  const auto copy = [&](fs::path target) {
    return offload([&base, target = std::move(target)] {
      fs::remove(target);
      clone_file(base.image.file, target);
    });
  };
  co_return co_await add_layer(release.org_id, std::nullopt,
                               sha256_hex(cat("copy ", release.org_id, release.file_digest)), copy);
}

Task<std::optional<LayerStack>> ImageStore::find(std::string key) {
  const ObjectStore::Lease note = objects_.lease({ObjectKind::layers, std::move(key)});
  const Semaphore::Permit reading = co_await note.lock();
  co_return co_await read_note(note);
}

Task<std::optional<LayerStack>> ImageStore::read_note(const ObjectStore::Lease& note) {
  const std::optional<LayerNote> found = co_await offload([&] { return load_note(note.path()); });
  if (!found) co_return std::nullopt;
  const ObjectStore::Lease file = objects_.lease({ObjectKind::images, found->file_digest});
  const Semaphore::Permit reading = co_await file.lock();
  if (!file.exists()) co_return std::nullopt;
  const auto damage =
      co_await offload([&] { return find_damage(file.path(), Check::if_stamp_differs); });
  if (!damage) co_return LayerStack{found->layers, file};
  log::warn("a layer will be made again, since ", *damage);
  co_return std::nullopt;
}

Task<LayerStack> ImageStore::add_layer(OrgId org, std::optional<LayerStack> below, std::string key,
                                       WriteLayer write, Cache cache) {
  const ObjectStore::Lease note = objects_.lease({ObjectKind::layers, key});
  Semaphore::Permit changing;
  if (cache == Cache::use) {
    changing = co_await note.lock();
    if (std::optional<LayerStack> found = co_await read_note(note)) co_return std::move(*found);
  }
  const LayerStack stack = co_await write_layer(org, below, key, write);
  if (!changing) changing = co_await note.lock();
  co_await offload([&] {
    fault_point("layer.stored");
    save_json_file(note.path(),
                   LayerNote{.file_digest = stack.file.id().name, .layers = stack.layers},
                   {.durable = false});
  });
  co_return stack;
}

Task<LayerStack> ImageStore::write_layer(const OrgId& org, const std::optional<LayerStack>& below,
                                         const std::string& key, const WriteLayer& write) {
  const fs::path parent = below ? below->file.path() : fs::path{};
  const fs::path draft = objects_.scratch() / new_uuid();
  const Defer cleanup{[&] {
    for (const fs::path& file : {draft, ChunkIndex::path_for(draft)}) ::unlink(file.c_str());
  }};
  co_await offload([&] { below ? clone_file(parent, draft) : write_file(draft, ""); });
  co_await write(draft);

  LayerStack stack{below ? below->layers : std::vector<Layer>{}};
  const std::string digest = co_await offload([&] {
    fault_point("layer.written");
    fs::permissions(draft, fs::perms{0644});
    // Start the writeback now, so that it overlaps with the hashing.
    ::sync_file_range(open_file(draft, O_RDONLY).get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    index_file(draft, Hashes::with_digests, parent, key).save(draft);
    const ChunkIndex index = index_with_digests(draft);
    sync_path(draft);
    const auto size_below = static_cast<int64_t>(below ? fs::file_size(parent) : 0);
    stack.layers.push_back({key, index.head.stamp.size - size_below});
    return image_digest(org, index);
  });
  stack.file = objects_.lease({ObjectKind::images, digest});
  co_await ObjectStore::repair(stack.file, is_damaged_image, [&](fs::path target) {
    return offload([&draft, target = std::move(target)] {
      // The rename fails if a damaged copy is being replaced outside the scratch folder's mount.
      if (::rename(draft.c_str(), target.c_str()) < 0) {
        link_or_copy(draft, target);
        sync_path(target);
        return;
      }
      fs::rename(ChunkIndex::path_for(draft), ChunkIndex::path_for(target));
    });
  });
  co_return stack;
}

Task<Release> ImageStore::publish(OrgId org, BuildId build, LayerStack stack) {
  const Release release{.org_id = org,
                        .file_digest = stack.file.id().name,
                        .size_bytes = static_cast<int64_t>(fs::file_size(stack.file.path())),
                        .layers = stack.layers};
  co_await upload_for(build, release);
  for (const Layer& layer : stack.layers) {
    const ObjectStore::Lease note = objects_.lease({ObjectKind::layers, layer.key});
    const Semaphore::Permit changing = co_await note.lock();
    co_await offload([&] {
      std::optional<LayerNote> found = load_note(note.path());
      if (found && !std::exchange(found->is_published, true))
        save_json_file(note.path(), *found, {.durable = false});
    });
  }
  co_return release;
}

Task<> ImageStore::upload_for(BuildId build, Release release) {
  if (remote_ == nullptr || release.is_system()) co_return;
  const ImageLease image = co_await lease(release);
  const std::string entry = image_entries(release.file_digest) + build.str();
  co_await offload([&] {
    if (!remote_->find(entry))
      remote_->upload(entry, "", {{"image", image.file.path(), release.org_id.str()}});
  });
}

Task<bool> ImageStore::back_up(ObjectStore::Lease image, OrgId org) {
  return offload([this, image = std::move(image), org = std::move(org)] {
    const std::vector<LocalFile> files{{"image", image.path(), org.str()}};
    const std::string prefix = image_entries(image.id().name);
    bool has_entry = false;
    bool is_stored = false;
    for (const std::string& entry : remote_->list(prefix)) {
      // An incomplete entry may belong to an upload that another node has under way.
      if (!remote_->is_complete(entry)) continue;
      has_entry = true;
      is_stored |= remote_->back_up(entry, "", files);
    }
    return has_entry ? is_stored : remote_->back_up(prefix + new_uuid(), "", files);
  });
}

}  // namespace space::node
