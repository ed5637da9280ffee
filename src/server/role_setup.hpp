// Start-up steps that several of the server's roles share.
#pragma once

#include <memory>

#include "node/api/node_service.hpp"
#include "server/options.hpp"

namespace space::server {

// Whether this process is a whole server (`space up`) or one role of a cluster (`space serve`).
enum class Deployment : uint8_t { standalone, cluster };

// Returns null if neither a blob store nor its key file is configured. With only a key file, the
// store is the folder "blobs" in the data folder. A cluster must name a store, which is contacted
// at once so that wrong settings fail at start-up.
std::unique_ptr<blobs::BlobStore> open_blob_store(const BlobStoreOptions& options,
                                                  const fs::path& data_dir, Deployment deployment);
// Wraps the blob store in a RemoteStore, through which snapshots, images, volumes and uploads are
// stored there. Returns null if `store` is null.
std::unique_ptr<node::RemoteStore> open_remote_store(std::unique_ptr<blobs::BlobStore> store,
                                                     const BlobStoreOptions& options,
                                                     std::string cluster_id, Deployment deployment);
node::NodeServiceSettings node_service_settings(const NodeOptions& host,
                                                const ServerOptions& options,
                                                gateway::Settings gateway, Deployment deployment);
// Raises the soft RLIMIT_NOFILE to the hard limit, but to no more than 2^20.
void raise_open_file_limit();

}  // namespace space::server
