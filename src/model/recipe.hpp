#pragma once

#include <optional>
#include <vector>

#include "model/template.hpp"

namespace space {

// The types in this file describe how to build an image. Dockerfiles, native recipes and E2B's
// build requests are all translated into them.

// The image that a stage starts from, or that a copy instruction reads.
struct BaseImage {
  enum class Kind : uint8_t { scratch, release, image, stage };
  Kind kind = Kind::scratch;
  std::string name;  // A template reference, or the name of an image in a registry.
  size_t stage = 0;  // For Kind::stage, the index of an earlier stage.
};
BOOST_DESCRIBE_ENUM(BaseImage::Kind, scratch, release, image, stage)
BOOST_DESCRIBE_STRUCT(BaseImage, (), (kind, name, stage))

// One build step. Most verbs mean what the Dockerfile instruction of the same name does.
struct Instruction {
  enum class Verb : uint8_t {
    run,
    copy,
    add,
    env,
    build_env,  // Like `env`, but visible only to later build steps and to the apps.
    arg,
    workdir,
    user,
    cmd,
    entrypoint,
    shell,
    apps
  };

  Verb verb = Verb::run;
  std::string label;   // Describes the step in the build log and in errors.
  int64_t number = 0;  // The step's number, as the caller counts steps.
  // For run, cmd, entrypoint and shell, the command. For the other verbs, words that still have to
  // go through `expand`. For copy and add, they are the sources and then the destination. For env,
  // build_env and arg, names and values alternate. For workdir there is a path, or nothing for the
  // user's home. For user there is the user.
  std::vector<std::string> words;
  bool in_shell = false;  // The command is a single string, which a shell runs.
  std::string user;       // The user who runs the command, or who owns the copied files.
  std::string mode;       // The permissions of the copied files, in octal.
  // If `user` is empty, the current user owns the copied files instead of root.
  bool copies_as_user = false;
  std::optional<BaseImage> from;
  std::string upload;  // If `from` is unset: the uploaded tar archive to copy from.
  // The content of a single file to copy, in place of `from` or `upload`.
  std::optional<std::string> content;
  // Environment variables that are kept out of logs, cache keys and the image.
  Environment secrets;
  std::vector<App> apps;
  bool force = false;  // Bypasses the build cache for this step and all later ones.
};

BOOST_DESCRIBE_ENUM(Instruction::Verb, run, copy, add, env, build_env, arg, workdir, user, cmd,
                    entrypoint, shell, apps)
BOOST_DESCRIBE_STRUCT(Instruction, (),
                      (verb, label, number, words, in_shell, user, mode, copies_as_user, from,
                       upload, content, secrets, apps, force))

struct Stage {
  std::string name;
  BaseImage base;
  std::vector<Instruction> instructions;
};

BOOST_DESCRIBE_STRUCT(Stage, (), (name, base, instructions))

struct RegistryLogin {
  std::string username;
  std::string password;
  std::string registry;  // If empty, the registry of the first image that the build names.
};

BOOST_DESCRIBE_STRUCT(RegistryLogin, (), (username, password, registry))

// A request to build an image. An import is a build that has one stage and no instructions.
struct BuildRequest {
  static constexpr size_t kMaxTags = 64;

  BuildId id = BuildId::generate();
  std::string template_name;
  std::vector<Stage> stages;  // Empty for a system template.
  std::optional<RegistryLogin> login;
  std::vector<std::string> tags{"latest"};
  std::optional<std::string> description;
  bool force = false;   // Bypasses the build cache.
  bool pull = false;    // Fetches base images again, even if they were imported before.
  bool start = false;   // The image's ENTRYPOINT and CMD become an app.
  Resources builder;    // The size of the guests that run the steps.
  Resources resources;  // The default size of sandboxes that use the image.
  std::optional<json::value> network_policy;
};
BOOST_DESCRIBE_STRUCT(BuildRequest, (),
                      (id, template_name, stages, login, tags, description, force, pull, start,
                       builder, resources, network_policy))

// Returns the stages of a Dockerfile, up to the stage named `target` unless that is empty.
// `arguments` are the build arguments, and `context` is the upload that COPY reads. Throws an error
// that names the line.
std::vector<Stage> parse_dockerfile(std::string_view text, const Environment& arguments,
                                    std::string_view target, const std::string& context);

}  // namespace space
