#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "base/time.hpp"

namespace space::blobs {

struct AwsKeys {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::optional<Time> expiry;

  bool operator==(const AwsKeys&) const = default;
};

struct KeySource {
  std::string name;  // For messages.
  // Blocks, is thread-safe, and throws if there are no keys to be had.
  std::function<AwsKeys()> fetch;
};

// Keeps the keys of a source, and fetches them again before they expire. It is thread-safe.
class KeyCache {
 public:
  explicit KeyCache(KeySource source) : source_(std::move(source)) {}

  // May block. If the source fails, the old keys are used until S3 refuses them. After that, this
  // throws Code::unavailable.
  AwsKeys get();
  // Reports that S3 has refused `keys`, so that the next `get` asks the source.
  void report_refused(const AwsKeys& keys);
  const std::string& source_name() const { return source_.name; }

 private:
  void renew(std::unique_lock<std::mutex>& lock);

  const KeySource source_;
  std::mutex mutex_;
  std::optional<AwsKeys> keys_;
  Time renew_at_;
  std::string problem_;  // Why the last fetch failed, if it did.
};

}  // namespace space::blobs
