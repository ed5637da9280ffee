#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "node/builds/build_step.hpp"

namespace space::node {

// Before anything runs, a build's recipe is turned into a plan: the list of steps that change
// files, each with the key under which its layer is cached.

// The plan of one stage. It includes the steps of the stages that it is based on.
struct StagePlan {
  std::optional<Release> base;                          // Empty for FROM scratch.
  std::vector<std::shared_ptr<const BuildStep>> steps;  // Shared with the stages based on this.
  std::string key;
  bool is_forced = false;
  ImageConfig config;
  Environment arguments;
  Environment build_env;
  std::vector<std::string> shell{"/bin/sh", "-c"};

  // Returns the variables that the next instruction sees.
  Environment variables() const;
  // Returns the arguments that run an instruction's command.
  std::vector<std::string> command(const Instruction& instruction) const;
};

// Returns the plan of the last stage. Stages that the last one does not depend on are left out.
Task<std::shared_ptr<const StagePlan>> plan(const BuildEnv& build_env, BuildSession& session,
                                            const std::vector<Stage>& stages);

// Runs the steps that are not cached, each in a guest, and returns the release with the stage's
// image.
Task<Release> execute_plan(const BuildEnv& build_env, BuildSession& session,
                           const StagePlan& stage_plan);

}  // namespace space::node
