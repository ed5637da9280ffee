#include "node/storage/object_store.hpp"

#include "node/storage/chunk_index.hpp"
#include "node/storage/cow_fs.hpp"

namespace space::node {
namespace {

ObjectId without_extension(const ObjectId& id) {
  return {id.kind, id.name.substr(0, id.name.find('.'))};
}

}  // namespace

Error damaged_object(const ObjectId& id, std::string_view problem) {
  return Error(Code::failed_precondition, "the node's copy of ", id.text(),
               " cannot be used: ", problem)
      .with("reason", "object_damaged");
}

bool is_damage(const Error& error) {
  return error.has_reason("snapshot_damaged") || error.has_reason("object_damaged");
}

ObjectStore::ObjectStore(fs::path data_dir) : data_dir_(std::move(data_dir)) {
  // Errors are ignored, because a program that the previous server started may still be writing
  // there. Version 0.1 kept such files in the last two folders.
  std::error_code busy;
  for (const char* folder : {"scratch", "builds", "build-cache"})
    fs::remove_all(data_dir_ / folder, busy);
  for (const fs::path& file : list_folder(data_dir_, "scratch")) fs::remove_all(file, busy);
  scratch_ = locate(data_dir_, "scratch", "any").parent_path();
  make_folder(scratch_, 0700);
  for (const ObjectKind kind : kObjectKinds)
    make_folder(path_of({kind, "any"}).parent_path(), 0700);
  // A crash leaves drafts, which the collector would keep for as long as their object is wanted.
  for (const ObjectKind kind : kObjectKinds) {
    for (const fs::path& file : list_folder(data_dir_, name_of(kind))) {
      const std::string name = file.filename();
      const auto has = [&](const char* ending) { return name.find(ending) != std::string::npos; };
      if (has(".part") || has(".gone") || has(".copy") || has(".new")) fs::remove_all(file, busy);
    }
  }
  sync_path(data_dir_);
}

fs::path ObjectStore::path_of(const ObjectId& id) const {
  return locate(data_dir_, name_of(id.kind), id.name);
}

std::map<ObjectId, std::vector<fs::path>> ObjectStore::list(ObjectKind kind) const {
  std::map<ObjectId, std::vector<fs::path>> objects;
  for (fs::path& file : list_folder(data_dir_, name_of(kind))) {
    const ObjectId id = without_extension({kind, file.filename()});
    objects[id].push_back(std::move(file));
  }
  return objects;
}

ObjectStore::Lease ObjectStore::lease_without_use(ObjectId id) {
  Lease lease;
  lease.store_ = this;
  lease.hold_ = leases_.hold(without_extension(id));
  lease.id_ = std::move(id);
  return lease;
}

ObjectStore::Lease ObjectStore::lease(ObjectId id) {
  last_used_[without_extension(id)] = now();
  used_meanwhile_.insert(without_extension(id));
  return lease_without_use(std::move(id));
}

Task<> ObjectStore::provide(Lease object, Make make) {
  // The lock is taken even if the object exists, because the collector may be removing it.
  const Semaphore::Permit changing = co_await object.lock();
  if (!object.exists()) co_await create(object, make);
}

Task<> ObjectStore::repair(Lease object, std::function<bool(const fs::path&)> is_damaged,
                           Make make) {
  const Semaphore::Permit changing = co_await object.lock();
  const fs::path path = object.path();
  if (!fs::exists(path) || co_await offload([&] { return is_damaged(path); }))
    co_await create(object, make);
}

// The object appears by a rename, so a crash never leaves a part of it under its name. A damaged
// one stays until its replacement is complete.
Task<> ObjectStore::create(const Lease& object, const Make& make) {
  const fs::path path = object.path();
  const fs::path draft = cat(path, ".part");
  const auto discard_draft = [&] { discard({draft, ChunkIndex::path_for(draft)}); };
  co_await offload(discard_draft);
  co_await on_failure(make(draft), offload(discard_draft));
  co_await offload([&] {
    discard({path, ChunkIndex::path_for(path)});
    std::error_code has_no_index;
    fs::rename(ChunkIndex::path_for(draft), ChunkIndex::path_for(path), has_no_index);
    fs::rename(draft, path);
    sync_path(path.parent_path());
  });
}

Task<> ObjectStore::remove(Lease object) {
  const Semaphore::Permit changing = co_await object.lock();
  co_await offload([path = object.path()] {
    discard({path, ChunkIndex::path_for(path)});
    sync_path(path.parent_path());
  });
}

// A folder is renamed first, so that a crash does not leave a part of it under its name.
void ObjectStore::discard(const std::vector<fs::path>& files) {
  for (const fs::path& file : files) {
    if (!fs::is_directory(file)) {
      fs::remove(file);
      continue;
    }
    const fs::path aside = cat(file, ".gone");
    fs::remove_all(aside);
    fs::rename(file, aside);
    fs::remove_all(aside);
  }
}

void ObjectStore::begin_collection() {
  std::erase_if(used_meanwhile_, [this](const ObjectId& id) { return !is_leased(id); });
  std::erase_if(last_used_, [](const auto& entry) { return now() - entry.second > 30 * 24h; });
}

std::optional<Time> ObjectStore::last_used(const ObjectId& id) const {
  const auto found = last_used_.find(id);
  return found == last_used_.end() ? std::nullopt : std::optional{found->second};
}

Task<bool> ObjectStore::collect(ObjectId id, std::vector<fs::path> files) {
  if (used_meanwhile_.contains(id)) co_return false;
  // Whoever takes a lease from now on waits for this lock, and then finds the object gone.
  const Hold held = leases_.hold(id);
  const Semaphore::Permit changing = co_await held->acquire();
  if (used_meanwhile_.contains(id)) co_return false;
  last_used_.erase(id);
  co_await offload([&] { discard(files); });
  co_return true;
}

}  // namespace space::node
