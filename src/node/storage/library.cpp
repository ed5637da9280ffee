#include "node/storage/library.hpp"

#include "base/sparse.hpp"

namespace space::node {

namespace {

constexpr const char* kImagesFolder = "images";

}  // namespace

Library::Library(fs::path folder, fs::path system_dir, Archive* archive, int64_t cache_bytes)
    : folder_(std::move(folder)),
      system_dir_(std::move(system_dir)),
      archive_(archive),
      cache_bytes_(cache_bytes) {
  make_folder(folder_, 0700);
}

Hold Library::hold(const std::string& digest) {
  touched_.insert(digest);
  return in_use_.hold(digest);
}

Task<Library::Loan> Library::borrow(Release release) {
  if (release.is_system()) co_return Loan{system_image(system_dir_, release)};
  const fs::path file = folder_ / release.file_digest;
  const Loan loan{Image::of(release, file), hold(release.file_digest)};
  const Semaphore::Permit changing = co_await loan.hold->acquire();
  if (fs::exists(file)) {
    fs::last_write_time(file, fs::file_time_type::clock::now());
    co_return loan;
  }
  if (archive_ == nullptr)
    throw Error(Code::failed_precondition, "the image of ", release.digest,
                " is not on this node: if it is in a blob store, name that in --blob-store");
  const Semaphore::Permit turn = co_await heavy_.acquire();
  co_await offload(
      [&] { archive_->get_file(kImagesFolder, release.file_digest, file, release.file_digest); });
  co_await trim();
  co_return loan;
}

Task<Hold> Library::add(fs::path file, std::string digest) {
  const Hold held = hold(digest);
  const Semaphore::Permit changing = co_await held->acquire();
  const Semaphore::Permit turn = co_await heavy_.acquire();
  co_await offload([&] {
    if (archive_ != nullptr) archive_->put_file(kImagesFolder, digest, file);
    if (fs::exists(folder_ / digest)) return;
    const fs::path draft = folder_ / (digest + ".part");
    fs::remove(draft);
    link_or_copy(file, draft);
    sync_path(draft);
    fs::rename(draft, folder_ / digest);
    sync_path(folder_);
  });
  co_return held;
}

std::set<std::string> Library::on_node() const {
  std::set<std::string> digests;
  for (const fs::path& file : fs::directory_iterator{folder_}) digests.insert(file.stem());
  return digests;
}

Task<> Library::collect(Wanted wanted, bool in_archive_too) {
  Archive* const archive = in_archive_too ? archive_ : nullptr;
  const std::set<std::string> present = co_await offload([&] {
    std::set<std::string> names = on_node();
    if (archive != nullptr) names.merge(archive->list_files(kImagesFolder));
    return names;
  });
  std::erase_if(touched_, [this](const std::string& digest) { return !in_use_.is_held(digest); });
  const std::set<std::string> kept = co_await wanted();
  for (const std::string& digest : present) {
    if (kept.contains(digest) || touched_.contains(digest)) continue;
    const Hold held = in_use_.hold(digest);
    const Semaphore::Permit changing = co_await held->acquire();
    co_await offload([&] {
      for (const char* ending : {"", ".part"}) fs::remove(folder_ / (digest + ending));
      if (archive != nullptr) archive->remove_file(kImagesFolder, digest);
    });
  }
  co_await backfill(kept);
  co_await trim();
}

Task<> Library::backfill(const std::set<std::string>& wanted) {
  if (archive_ == nullptr) co_return;
  const std::set<std::string> needed =
      co_await offload([&] { return archive_->needed_files(kImagesFolder, on_node()); });
  for (const std::string& digest : needed) {
    if (!wanted.contains(digest)) continue;
    const Hold held = in_use_.hold(digest);
    const Semaphore::Permit changing = co_await held->acquire();
    co_await offload([&] {
      if (fs::exists(folder_ / digest)) archive_->put_file(kImagesFolder, digest, folder_ / digest);
    });
  }
}

Task<> Library::trim() {
  if (archive_ == nullptr) co_return;
  for (const fs::path& file :
       co_await offload([this] { return files_to_evict(folder_, cache_bytes_); })) {
    // Skip an image that is in use, or that a sandbox or a snapshot has a hard link to. Deleting a
    // linked file would free no space.
    if (std::error_code gone; in_use_.is_held(file.stem()) || fs::hard_link_count(file, gone) != 1)
      continue;
    const Hold held = in_use_.hold(file.stem());
    const Semaphore::Permit changing = co_await held->acquire();
    co_await offload([&] {
      // Upload the image first, since it may date from before the blob store was configured.
      archive_->put_file(kImagesFolder, file.stem(), file);
      fs::remove(file);
    });
  }
}

}  // namespace space::node
