#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "node/builds/build_job.hpp"

namespace space::node {

// Serves the RPC requests about builds, and owns the builds that are queued or running on this
// node.
class BuildService {
 public:
  BuildService(const Executor& executor, const BuildParts& parts, size_t at_once)
      : parts_(parts), turns_(at_once), tasks_(executor) {}

  void add_calls(rpc::Table& table);
  std::vector<BuildId> ids() const;
  Task<> stop() { return tasks_.stop(); }

 private:
  Task<> serve(StartBuild request);
  Task<std::optional<BuildProgress>> serve(FollowBuild request);
  Task<> run(std::shared_ptr<BuildJob> job);

  BuildParts parts_;
  Semaphore turns_;
  std::map<BuildId, std::shared_ptr<BuildJob>> jobs_;
  TaskGroup tasks_;
};

}  // namespace space::node
