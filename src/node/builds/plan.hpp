#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "node/builds/context.hpp"

namespace space::node {

// What a recipe comes to, worked out before anything runs: the steps that change files, each with
// the key under which its result is cached.

struct StagePlan;

struct BuildStep {
  std::string label;
  int64_t number = 0;
  std::string key;  // Of all that leads up to it, and itself.
  bool is_forced = false;
  protocol::ProcessSpec process;
  // What goes to its standard input, if anything: from a context, from another stage, or one file.
  std::shared_ptr<const BuildContext> context;
  BuildContext::Selection selection;
  std::shared_ptr<const StagePlan> from;
  std::vector<std::string> sources;
  std::optional<std::string> content;
};

// One stage, with those that it starts from.
struct StagePlan {
  std::optional<Release> base;  // Empty: scratch.
  std::vector<BuildStep> actions;
  std::string key;
  bool is_forced = false;
  ImageConfig config;
  Environment arguments;
  Environment build_env;
  std::vector<std::string> shell{"/bin/sh", "-c"};
};

constexpr const char* kPackerPath = "/.space/space-packer";

// Of the last stage. Those that it does not need are left out.
Task<std::shared_ptr<const StagePlan>> plan(const BuildEnv& build_env, BuildSession& session,
                                            const std::vector<Stage>& stages);

// Does the actions that are not cached, each in a guest, and returns the stage's file.
Task<Release> execute_plan(const BuildEnv& build_env, BuildSession& session,
                           const StagePlan& stage_plan);

}  // namespace space::node
