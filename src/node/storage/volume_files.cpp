#include "node/storage/volume_files.hpp"

#include <fcntl.h>

#include <set>

#include "base/defer.hpp"
#include "base/free_space.hpp"
#include "base/sparse.hpp"
#include "node/storage/ext4.hpp"
#include "node/storage/images.hpp"

namespace space::node {

namespace {

constexpr const char* kVolumesFolder = "volumes";

std::string stored_name(const Volume& volume, int64_t generation) {
  return cat(volume.id, '-', generation);
}

// An ext4 label holds only 16 bytes, so use the id's last part, which is random.
std::string label_of(const VolumeId& id) { return id.str().substr(id.str().rfind('-') + 1); }

}  // namespace

VolumeFiles::VolumeFiles(fs::path folder, Archive* archive)
    : folder_(std::move(folder)), archive_(archive) {
  make_folder(folder_, 0700);
}

Task<runtime::Drive> VolumeFiles::provide(Volume volume, VolumeMount mount) {
  const Hold held = in_use_.hold(volume.id);
  const Semaphore::Permit changing = co_await held->acquire();
  const fs::path file = file_of(volume.id);
  co_await offload([&] {
    if (fs::exists(file)) return;
    if (volume.generation == 0) {
      const fs::path draft = cat(file, ".part");
      require_free_space(folder_);
      fs::remove(draft);
      format_disk(draft, volume.size_gib * 1024, label_of(volume.id));
      // The engine opens the file as an unprivileged user.
      fs::permissions(draft, fs::perms{0644});
      sync_path(draft);
      fs::rename(draft, file);
    } else if (archive_ != nullptr && volume.stored_generation == volume.generation) {
      archive_->get_file(kVolumesFolder, stored_name(volume, volume.generation), file);
    } else {
      throw Error(Code::failed_precondition, "volume ", volume.id,
                  " is not on this node, and no blob store has its latest state");
    }
    sync_path(folder_);
  });
  if (mount.read_only) co_await replay_journal(file);
  co_return runtime::Drive{file, label_of(volume.id), mount.path, mount.read_only};
}

Task<bool> VolumeFiles::store(Volume volume, std::function<Task<bool>()> is_unchanged) {
  const Hold held = in_use_.hold(volume.id);
  Semaphore::Permit changing = co_await held->acquire();
  const fs::path file = file_of(volume.id);
  const fs::path copy = cat(file, ".copy");
  if (!fs::exists(file)) co_return false;
  const Defer cleanup{[&] { ::unlink(copy.c_str()); }};
  co_await offload([&] {
    fs::remove(copy);
    const Fd released = runtime::open_released_disk(file);
    clone_file(file, copy);
  });
  changing.reset();
  if (!co_await is_unchanged()) co_return false;
  co_await offload(
      [&] { archive_->put_file(kVolumesFolder, stored_name(volume, volume.generation), copy); });
  co_return true;
}

Task<std::vector<Volume>> VolumeFiles::to_store_again(std::vector<Volume> volumes) {
  std::set<std::string> names;
  for (const Volume& volume : volumes) {
    if (volume.generation > 0 && volume.stored_generation == volume.generation)
      names.insert(stored_name(volume, volume.generation));
  }
  names = co_await offload([&] { return archive_->needed_files(kVolumesFolder, names); });
  std::erase_if(volumes, [&](const Volume& volume) {
    return !names.contains(stored_name(volume, volume.generation));
  });
  co_return volumes;
}

Task<> VolumeFiles::drop(VolumeId id) {
  const Hold held = in_use_.hold(id);
  const Semaphore::Permit changing = co_await held->acquire();
  co_await offload([&] {
    if (fs::remove(file_of(id))) sync_path(folder_);
  });
}

Task<> VolumeFiles::collect(std::function<Task<std::vector<Volume>>()> wanted,
                            bool in_archive_too) {
  std::vector<fs::path> files;
  std::set<std::string> stored;
  co_await offload([&] {
    files = {fs::directory_iterator{folder_}, {}};
    if (archive_ != nullptr && in_archive_too) stored = archive_->list_files(kVolumesFolder);
  });
  std::set<std::string> ids;
  for (const Volume& volume : co_await wanted()) {
    ids.insert(volume.id.str());
    stored.erase(stored_name(volume, volume.stored_generation));
  }
  co_await offload([&] {
    for (const fs::path& file : files) {
      const std::string name = file.filename();
      if (!ids.contains(name.substr(0, name.find('.')))) fs::remove(file);
    }
    for (const std::string& name : stored) archive_->remove_file(kVolumesFolder, name);
  });
}

}  // namespace space::node
