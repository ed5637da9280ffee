#pragma once

#include "node/machines/node_core.hpp"

namespace space::node {

// A cache of base snapshots. A base is a snapshot of a guest that has booted and has run nothing
// but its image's apps. Restoring a base is faster than booting. Each base is named by a
// fingerprint of all its inputs, so an outdated one is never looked up again. If anything goes
// wrong with a base, the only cost is a cold boot.
class Bases {
 public:
  explicit Bases(NodeCore& core) : core_(core) {}

  // Like MachineLauncher::create, but restores a base, and first makes it, where that is faster.
  Task<> create(runtime::Runtime& runtime, BootRequest request);

  // Makes the base now. Throws if the guest does not boot, or a required app does not get ready.
  Task<> prepare(runtime::Runtime& runtime, BootRequest request);

  // Like `prepare`, but only if `create` would use a base for this request, and only once for each
  // base until the server restarts.
  Task<> ensure(runtime::Runtime& runtime, BootRequest request);

  // Returns the bytes that the bases take on disk, by the digest of their release. Blocks.
  std::map<std::string, int64_t> sizes() const;

 private:
  bool is_worth_one(const runtime::Runtime& runtime, const BootRequest& request) const;
  Task<ObjectStore::Lease> lease_for(runtime::Runtime& runtime, const BootRequest& request);
  Task<> provide(runtime::Runtime& runtime, const BootRequest& request,
                 const ObjectStore::Lease& base);
  Task<bool> create_from_base(runtime::Runtime& runtime, BootRequest request);
  Task<> make(runtime::Runtime& runtime, BootRequest request, const ObjectStore::Lease& base);

  NodeCore& core_;
  std::set<ObjectId> ensured_;
  // When making each base last failed. It is not tried again for a while, so that not every create
  // waits for an app that never gets ready.
  std::map<ObjectId, Time> given_up_;
};

}  // namespace space::node
