#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/async.hpp"
#include "base/files.hpp"
#include "model/ids.hpp"
#include "node/storage/in_use.hpp"
#include "node/storage/remote/remote_store.hpp"

namespace space::node {

// The archives that clients upload before a build: build contexts and images. Each belongs to one
// organisation, and a node keeps it for at most a day after its last use. A cluster's shared copy
// can be used until the end of the day (UTC) after its upload.
class Uploads {
 public:
  using Source = std::function<Task<std::string_view>()>;

  // In a cluster, uploads pass through the blob store `shared`, because one server receives them
  // and another runs the build. Otherwise `shared` is null.
  Uploads(fs::path folder, int64_t max_mib, RemoteStore* shared);

  // Stores an upload. `name` is 64 hex digits. With `is_digest`, it must be the data's SHA-256.
  Task<> put(OrgId org, std::string name, bool is_digest, Source source);
  // `find` counts as a use, which postpones the expiry of the node's copy. So does `fetch` in a
  // cluster, and `has` outside one.
  Task<bool> has(OrgId org, std::string name);
  // Downloads the upload to this node, if it is only in the blob store.
  Task<> fetch(OrgId org, std::string name) const;
  std::optional<fs::path> find(const OrgId& org, const std::string& name) const;
  // Protects an upload from `discard`, for a build that will read it.
  Hold claim(const OrgId& org, const std::string& name) const;
  // Deletes the node's copy ahead of its time, unless it is claimed, or a client has lately been
  // told by `has` that it need not send it.
  Task<> discard(OrgId org, std::string name);
  // Like `discard`, for each upload that has not been used for this long.
  Task<> discard_unused(Duration idle);
  // The background loop that deletes expired uploads on a server that is not a node, and so has no
  // garbage collector.
  Task<> run();

  static constexpr Duration kRetention = 24h;
  // Returns true if an upload's entry in the blob store can no longer be found.
  static bool has_expired(std::string_view entry);

 private:
  fs::path file_of(const OrgId& org, const std::string& name) const;
  std::optional<std::string> shared_name(const fs::path& file) const;
  Task<> discard_file(fs::path file, Duration idle);
  int64_t bytes_of(const OrgId& org) const;
  // Returns a counter of the bytes of the organisation's uploads. All of its uploads in progress
  // share the counter, so that together they cannot exceed the limit.
  Task<std::shared_ptr<int64_t>> join_count(OrgId org);

  fs::path folder_;
  int64_t max_mib_;
  RemoteStore* shared_;
  std::map<OrgId, std::weak_ptr<int64_t>> counts_;
  mutable InUse<fs::path> in_use_;
  std::map<fs::path, Time> promised_until_;
};

}  // namespace space::node
