#pragma once

#include "node/machines/node_core.hpp"

namespace space::node {

// Base snapshots: guests that have booted and run nothing but their apps, from which new ones
// start. Each is named by all that went into it, so one that is stale is simply never asked for
// again. They are a cache, and whatever goes wrong with one costs only a cold boot.
class Bases {
 public:
  Bases(NodeCore& core, fs::path folder) : core_(core), folder_(std::move(folder)) {
    make_folder(folder_, 0700);
  }

  // As MachineLauncher::create, by way of a base where that is quicker.
  Task<> create(runtime::Runtime& runtime, BootRequest request);

  // Makes the base now. Throws if the guest does not boot, or a required app is not ready.
  Task<> prepare(runtime::Runtime& runtime, BootRequest request);

  // Likewise, but only if `create` would use it.
  Task<> ensure(runtime::Runtime& runtime, BootRequest request);

  // The bytes of those that there are, by the digest of their release. Blocks.
  std::map<std::string, int64_t> sizes() const;

  // Removes those that hold the image of a release which is not one of these. Blocks.
  void drop_orphans(const std::set<std::string>& digests) const;

 private:
  bool is_worth_one(const runtime::Runtime& runtime, const BootRequest& request) const;
  Task<fs::path> folder_for(runtime::Runtime& runtime, const BootRequest& request);
  Task<> provide(runtime::Runtime& runtime, const BootRequest& request, const fs::path& folder);
  Task<bool> create_from_base(runtime::Runtime& runtime, BootRequest request);
  Task<> make(runtime::Runtime& runtime, BootRequest request, fs::path folder);
  void drop_oldest() const;

  NodeCore& core_;
  fs::path folder_;
  std::map<fs::path, Semaphore> making_;
  std::set<fs::path> ensured_;
  std::map<fs::path, Time>
      given_up_;  // So that not every create waits for an app that is never ready.
};

}  // namespace space::node
