#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "blobs/aws_protocol.hpp"
#include "blobs/blob_store.hpp"

namespace space::blobs {

// Returns how long to wait after a number of failed attempts. The pause doubles up to a limit, and
// is partly random, so that clients that failed together do not return together.
Duration retry_pause(int failures);

// Sends signed requests to one bucket. It retries, renews its keys, and follows the bucket to its
// region. It is thread-safe.
class S3Client {
 public:
  S3Client(std::string bucket, const S3Settings& settings);

  // `target` is what follows the bucket in the URL. Returns the last response, which may be a
  // failure. Blocks.
  AwsResponse call(const std::string& method, const std::string& target,
                   std::string_view body = {});
  void require_success(const AwsResponse& response) const;
  std::string url() const { return url_in(region()); }

 private:
  std::string region() const;
  std::string url_in(const std::string& region) const;
  AwsResponse attempt(AwsRequest request, const std::string& target);
  AwsResponse send(AwsRequest request, const std::string& target);
  bool follow_bucket(const AwsRequest& request, AwsResponse& response);
  std::string advice_for(const AwsResponse& response) const;

  const std::string bucket_;
  const std::string endpoint_;
  const int max_attempts_;
  const std::unique_ptr<KeyCache> keys_;
  CurlPool handles_;
  std::atomic<bool> is_down_{false};  // Whether the last call ran out of attempts.
  mutable std::mutex mutex_;
  std::string region_;
};

}  // namespace space::blobs
