#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/files.hpp"

namespace space::blobs {

constexpr size_t kMaxBlobBytes = 32 * kMiB;

// Named pieces of bytes that outlive the node. Keys are ours: letters, digits and "/._-". Every
// call blocks, may come from any thread, and throws Code::unavailable if the store cannot do it.
class BlobStore {
 public:
  virtual ~BlobStore() = default;

  // All or nothing, and durable when it returns.
  virtual void put(const std::string& key, std::string_view bytes) = 0;
  virtual std::optional<std::string> get(const std::string& key) = 0;
  virtual void remove(const std::string& key) = 0;
  // Every key beneath `folder`, which ends in a slash.
  virtual std::vector<std::string> list(const std::string& folder) = 0;
};

struct S3Settings {
  std::string endpoint;  // Empty: Amazon's, for the region.
  std::string region = "us-east-1";
  std::string access_key;
  std::string secret_key;
  std::string session_token;
};

std::unique_ptr<BlobStore> open_folder(const fs::path& root);
// `location` is "s3://BUCKET[/PREFIX]".
std::unique_ptr<BlobStore> open_s3(std::string_view location, S3Settings settings);

}  // namespace space::blobs
