#include "cli/roles.hpp"

#include "base/crypto.hpp"

namespace space::cli {

std::unique_ptr<worker::Archive> Roles::open_archive() const {
  const ArchiveOptions& options = on.options.archive;
  const std::string key =
      options.key_file.empty() ? "" : key_from_file(options.key_file, "snapshots");
  std::string place = options.blob_store;
  if (place.empty() && key.empty()) return nullptr;
  if (place.empty()) place = data_dir / "blobs";
  const bool is_s3 = to_lower(place).starts_with("s3://");
  if (!is_s3 && place.find("://") != std::string::npos)
    throw Error(Code::invalid_argument, "--blob-store takes a folder or s3://BUCKET, not ",
                quote(place));
  auto store = is_s3 ? blobs::open_s3(place, options.s3) : blobs::open_folder(fs::absolute(place));
  return std::make_unique<worker::Archive>(std::move(store), on.accounts.cluster().id, key);
}

Task<> Roles::start() {
  on.worker.memory().enforce();
  co_await reconciler.start();
  co_await builds.start();
  tasks_.spawn("metering", meter.run());
}

Task<> Roles::stop() {
  co_await tasks_.stop();
  co_await processes.stop();
  co_await builds.stop();
  co_await reconciler.stop();
}

}  // namespace space::cli
