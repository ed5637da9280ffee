#include "server/role_setup.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "base/crypto.hpp"

namespace space::server {

std::unique_ptr<blobs::BlobStore> open_blob_store(const BlobStoreOptions& options,
                                                  const fs::path& data_dir, Deployment deployment) {
  const bool is_in_cluster = deployment == Deployment::cluster;
  std::string place = options.blob_store;
  if (place.empty() && is_in_cluster)
    throw Error(Code::invalid_argument,
                "a cluster needs --blob-store, through which sandboxes move between nodes");
  if (place.empty() && options.key_file.empty()) return nullptr;
  if (place.empty()) place = data_dir / "blobs";
  const bool is_s3 = to_lower(place).starts_with("s3://");
  if (!is_s3 && place.find("://") != std::string::npos)
    throw Error(Code::invalid_argument, "--blob-store takes a folder or s3://BUCKET, not ",
                quote(place));
  auto store = is_s3 ? blobs::open_s3(place, options.s3) : blobs::open_folder(fs::absolute(place));
  try {
    if (is_in_cluster) store->list("nothing/");
  } catch (const Error& error) {
    throw Error(error.code(), "check --blob-store and --s3-endpoint: ", error.what());
  }
  return store;
}

std::unique_ptr<node::RemoteStore> open_remote_store(std::unique_ptr<blobs::BlobStore> store,
                                                     const BlobStoreOptions& options,
                                                     std::string cluster_id,
                                                     Deployment deployment) {
  if (!store) return nullptr;
  const std::string key =
      options.key_file.empty() ? "" : key_from_file(options.key_file, "snapshots");
  return std::make_unique<node::RemoteStore>(std::move(store), std::move(cluster_id), key,
                                             deployment == Deployment::cluster);
}

node::NodeServiceSettings node_service_settings(const NodeOptions& host,
                                                const ServerOptions& options,
                                                gateway::Settings gateway, Deployment deployment) {
  const ImageOptions& images = options.images;
  return {
      std::move(gateway),    images.limits, {images.cache_mib * kMiB, images.step_cache_mib * kMiB},
      images.builds_at_once, host.packer,   deployment == Deployment::cluster};
}

void raise_open_file_limit() {
  rlimit files{};
  check(::getrlimit(RLIMIT_NOFILE, &files), "read the limit on open files");
  files.rlim_cur = std::min<rlim_t>(files.rlim_max, 1 << 20);
  check(::setrlimit(RLIMIT_NOFILE, &files), "raise the limit on open files");
}

}  // namespace space::server
