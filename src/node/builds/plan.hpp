#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "node/builds/context.hpp"

namespace space::node {

// Before anything runs, a build's recipe is turned into a plan: the list of steps that change
// files, each with the key under which its result is cached.

struct StagePlan;

// One command that runs in a guest, and changes the stage's files.
struct BuildStep {
  std::string label;
  int64_t number = 0;
  std::string key;  // The cache key: a digest of this step and of everything before it.
  // The step must run even if its result is cached.
  bool is_forced = false;
  protocol::ProcessSpec process;
  // The step's standard input, if it has any: files from a build context, files from another stage,
  // or one file whose content is given inline.
  std::shared_ptr<const BuildContext> context;
  BuildContext::Selection selection;
  std::shared_ptr<const StagePlan> from;
  std::vector<std::string> sources;
  std::optional<std::string> content;
};

// The plan of one stage. It includes the steps of the stages that it is based on.
struct StagePlan {
  std::optional<Release> base;  // Empty for FROM scratch.
  std::vector<BuildStep> actions;
  std::string key;
  bool is_forced = false;
  ImageConfig config;
  Environment arguments;
  Environment build_env;
  std::vector<std::string> shell{"/bin/sh", "-c"};
};

constexpr const char* kPackerPath = "/.space/space-packer";

// Returns the plan of the last stage. Stages that the last one does not depend on are left out.
Task<std::shared_ptr<const StagePlan>> plan(const BuildEnv& build_env, BuildSession& session,
                                            const std::vector<Stage>& stages);

// Runs the steps that are not cached, each in a guest, and returns the release with the stage's
// image.
Task<Release> execute_plan(const BuildEnv& build_env, BuildSession& session,
                           const StagePlan& stage_plan);

}  // namespace space::node
