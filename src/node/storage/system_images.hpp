#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/async.hpp"
#include "node/storage/images.hpp"

namespace space::node {

// Finds and builds the system templates, which all organisations share. Their recipes are part of
// SPACE and are trusted, so they run on the host, with the host's package settings. `scripts/setup`
// copies the recipes into the system folder.
class SystemImages {
 public:
  using Show = std::function<void(std::string_view)>;

  // A release, or else the step that its build has reached.
  struct Progress {
    std::optional<Release> release;
    std::string step;
  };

  SystemImages(const Executor& executor, fs::path system_dir)
      : system_dir_(std::move(system_dir)), tasks_(executor) {}
  Task<> stop() { return tasks_.stop(); }

  // Returns the release to use on this node. An organisation's own release is returned unchanged.
  // Each node has its own build of a system template, so if this node lacks the given release, its
  // own is returned instead, and is built on first use.
  Task<Release> find_local_release(Release release);
  // Returns this node's release. If there is none, starts a build, and returns when that has ended
  // or has left `known_step`. The build outlives this call, so that a client whose timeout is
  // shorter than the build succeeds at a later try.
  Task<Progress> provide(std::string name, std::string known_step);
  // Builds a system template. Without `force`, an image built from the current recipe is kept.
  Task<Release> build(std::string name, bool force, Show show = {});

 private:
  struct FirstBuild {
    Progress progress{.step = "waiting to start"};
    std::optional<Error> failure;
    Notifier changed;
  };

  Task<std::optional<Release>> find(std::string name) const;
  Task<> run_first_build(std::string name, std::shared_ptr<FirstBuild> first);

  fs::path system_dir_;
  Semaphore turn_{1};
  std::map<std::string, std::shared_ptr<FirstBuild>> first_builds_;
  TaskGroup tasks_;
};
BOOST_DESCRIBE_STRUCT(SystemImages::Progress, (), (release, step))

}  // namespace space::node
