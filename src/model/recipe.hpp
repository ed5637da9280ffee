#pragma once

#include <optional>
#include <vector>

#include "model/template.hpp"

namespace space {

// How to make an image. Dockerfiles, the native recipes and E2B's all come down to this.

// Where a stage starts, or what a copy takes from.
struct BaseImage {
  enum class Kind : uint8_t { scratch, release, image, stage };
  Kind kind = Kind::scratch;
  std::string name;  // A template reference, or a source in a registry.
  size_t stage = 0;  // An earlier one.
};
BOOST_DESCRIBE_ENUM(BaseImage::Kind, scratch, release, image, stage)
BOOST_DESCRIBE_STRUCT(BaseImage, (), (kind, name, stage))

struct Instruction {
  enum class Verb : uint8_t {
    run,
    copy,
    add,
    env,
    build_env,  // As `env`, but only for the later steps and the apps.
    arg,
    workdir,
    user,
    cmd,
    entrypoint,
    shell,
    apps
  };

  Verb verb = Verb::run;
  std::string label;   // For the log, and for errors.
  int64_t number = 0;  // Of its step, as the caller counts them.
  // For run, cmd, entrypoint and shell, a command. For the others, what `expand` takes: sources and
  // then a destination; names and values by turns; a path, or none for the user's home; a user.
  std::vector<std::string> words;
  bool in_shell = false;        // The command is one string, for the shell.
  std::string user;             // Who runs it, or owns what it copies.
  std::string mode;             // Of what it copies, in octal.
  bool copies_as_user = false;  // With no `user`, the present one owns it, and not root.
  std::optional<BaseImage> from;
  std::string upload;                  // With no `from`: the tar archive that it copies from.
  std::optional<std::string> content;  // Or else one file's bytes.
  Environment secrets;                 // Variables that reach no log, cache key or image.
  std::vector<App> apps;
  bool force = false;  // Neither it nor what follows comes from the cache.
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
  std::string registry;  // Empty: that of the first image which is named.
};

BOOST_DESCRIBE_STRUCT(RegistryLogin, (), (username, password, registry))

// What a caller wants built, or imported: that is one stage with no instructions.
struct BuildRequest {
  static constexpr size_t kMaxTags = 64;

  BuildId id = BuildId::generate();
  std::string template_name;
  std::vector<Stage> stages;  // None for a system template.
  std::optional<RegistryLogin> login;
  std::vector<std::string> tags{"latest"};
  std::optional<std::string> description;
  bool force = false;   // Nothing comes from the cache.
  bool pull = false;    // Images are fetched again, even if they have been before.
  bool start = false;   // The image's ENTRYPOINT and CMD become an app.
  Resources builder;    // The size of the guests that run the steps.
  Resources resources;  // The default size of its sandboxes.
  std::optional<json::value> network_policy;
};
BOOST_DESCRIBE_STRUCT(BuildRequest, (),
                      (id, template_name, stages, login, tags, description, force, pull, start,
                       builder, resources, network_policy))

// The stages of a Dockerfile, up to `target` if there is one. `context` is the upload that COPY
// reads. Throws an error that names the line.
std::vector<Stage> parse_dockerfile(std::string_view text, const Environment& arguments,
                                    std::string_view target, const std::string& context);

}  // namespace space
