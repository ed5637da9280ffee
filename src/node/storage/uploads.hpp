#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/async.hpp"
#include "base/files.hpp"
#include "model/ids.hpp"
#include "node/storage/archive.hpp"

namespace space::node {

// Archives that callers send ahead of a build: contexts and images. Each belongs to one
// organisation, and is kept for a day after its last use.
class Uploads {
 public:
  using Source = std::function<Task<std::string_view>()>;

  // In a cluster they pass through `shared`, since one server takes them and another builds.
  Uploads(fs::path folder, int64_t max_mib, Archive* shared);

  // `name` is 64 hex digits. With `is_digest`, the bytes must have it as their SHA-256.
  Task<> put(OrgId org, std::string name, bool is_digest, Source source);
  // These three count as a use.
  Task<bool> has(OrgId org, std::string name) const;
  // Brings it here, if it is only in the blob store.
  Task<> fetch(OrgId org, std::string name) const;
  std::optional<fs::path> find(const OrgId& org, const std::string& name) const;
  Task<> run() const;  // Removes those that have expired.

 private:
  fs::path file_of(const OrgId& org, const std::string& name) const;
  std::optional<std::string> shared_name(const fs::path& file) const;
  void collect() const;
  int64_t bytes_of(const OrgId& org) const;
  // Those bytes, in a count that all the organisation's uploads in progress share.
  Task<std::shared_ptr<int64_t>> join_count(OrgId org);

  fs::path folder_;
  int64_t max_mib_;
  Archive* shared_;
  std::map<OrgId, std::weak_ptr<int64_t>> counts_;
  mutable Semaphore fetching_{1};
};

}  // namespace space::node
