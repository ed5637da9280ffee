#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/files.hpp"

namespace space::blobs {

constexpr size_t kMaxBlobBytes = 32 * kMiB;

// An object store, such as S3 or a shared folder, for data that must outlive the node. Keys may
// contain only letters, digits and "/._-", and never come from users. Every method blocks, is
// thread-safe, and throws Code::unavailable if the store fails.
class BlobStore {
 public:
  virtual ~BlobStore() = default;

  // Stores a blob atomically. The blob is durable when this returns.
  virtual void put(const std::string& key, std::string_view bytes) = 0;
  virtual std::optional<std::string> get(const std::string& key) = 0;
  virtual bool has(const std::string& key) = 0;
  virtual void remove(const std::string& key) = 0;
  // Returns every key that starts with `prefix`, which must contain a slash.
  virtual std::vector<std::string> list(const std::string& prefix) = 0;
};

struct S3Settings {
  std::string endpoint;  // If empty, the AWS endpoint of the region is used.
  std::string region = "us-east-1";
  std::string access_key;
  std::string secret_key;
  std::string session_token;
};

std::unique_ptr<BlobStore> open_folder(const fs::path& root);
// `location` is "s3://BUCKET[/PREFIX]".
std::unique_ptr<BlobStore> open_s3(std::string_view location, S3Settings settings);

}  // namespace space::blobs
