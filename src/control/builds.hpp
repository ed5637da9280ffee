#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "control/build_job.hpp"

namespace space::control {

// Imports and builds. One publishes its release and moves its tags at its very end, or not at all.
class Builds {
 public:
  struct Progress {
    Build build;
    std::vector<LogLine> lines;
  };

  Builds(const Executor& executor, BuildParts parts, size_t at_once)
      : parts_(std::move(parts)), turns_(at_once), tasks_(executor) {}

  // Fails the builds that an earlier server left unfinished.
  Task<> start();
  Task<> stop() { return tasks_.stop(); }

  // `key` may be left out. A replay gives the same build.
  Task<Build> submit(OrgId org, BuildRequest request, std::optional<RequestKey> key = {},
                     json::value fingerprint = {});
  // Up to `limit` lines of its log from `offset`. If there are none yet, waits up to `patience`.
  Task<Progress> follow(OrgId org, BuildId id, size_t offset, size_t limit, Duration patience = {});
  Task<std::vector<Build>> list(OrgId org, std::string template_name, store::Position after,
                                size_t limit);
  // Returns once it has ended.
  Task<Build> cancel(OrgId org, BuildId id);

 private:
  Task<> run(std::shared_ptr<BuildJob> job);
  std::shared_ptr<BuildJob> job_of(const OrgId& org, const BuildId& id) const;

  BuildParts parts_;
  Semaphore turns_;
  std::map<BuildId, std::shared_ptr<BuildJob>> jobs_;
  Chore chore_;
  TaskGroup tasks_;
};

}  // namespace space::control
