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

// A file system that is mounted for one RUN step, and is not part of its result. The strings still
// have to go through `expand`, and are empty where Docker's default applies.
struct RunMount {
  enum class Type : uint8_t { bind, cache, tmpfs, secret, ssh };

  Type type = Type::bind;
  std::string target;
  // What a bind mount shows, and what a new cache starts with. A bind mount with no `from` shows
  // the build's context.
  std::optional<BaseImage> from;
  std::string source;
  std::string id;        // The name of a cache or a secret.
  std::string variable;  // The environment variable that gets a secret.
  std::string mode;
  std::string uid;
  std::string gid;
  std::string size;  // Of a tmpfs.
  bool is_read_only = false;
  bool is_required = false;  // The step fails if the build lacks the secret.
};
BOOST_DESCRIBE_ENUM(RunMount::Type, bind, cache, tmpfs, secret, ssh)
BOOST_DESCRIBE_STRUCT(RunMount, (),
                      (type, target, from, source, id, variable, mode, uid, gid, size, is_read_only,
                       is_required))

// A text file that is written in the Dockerfile itself.
struct InlineFile {
  std::string name;
  std::string text;
  bool expands = false;  // The text still has to go through `expand_document`.
};
BOOST_DESCRIBE_STRUCT(InlineFile, (), (name, text, expands))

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
    apps,
    healthcheck
  };

  Verb verb = Verb::run;
  std::string label;   // Describes the step in the build log and in errors.
  int64_t number = 0;  // The step's number, as the caller counts steps.
  // For run, cmd, entrypoint, shell and healthcheck, the command. For the other verbs, words that
  // still have to go through `expand`. For copy and add, they are the sources and then the
  // destination. For env, build_env and arg, names and values alternate. For workdir there is a
  // path, or nothing for the user's home. For user there is the user.
  std::vector<std::string> words;
  bool in_shell = false;  // The command is a single string, which a shell runs.
  std::string user;       // The user who runs the command, or who owns the copied files.
  std::string mode;       // The permissions of the copied files, as chmod(1) takes them.
  // If `user` is empty, the current user owns the copied files instead of root.
  bool copies_as_user = false;
  std::optional<BaseImage> from;
  std::string upload;  // The uploaded tar archive to copy or mount from, if the step needs one.
  // The content of a single file to copy, in place of `from` or `upload`.
  std::optional<std::string> content;
  // Environment variables that are kept out of logs, cache keys and the image.
  Environment secrets;
  std::vector<App> apps;
  bool force = false;  // Bypasses the build cache for this step and all later ones.

  // For copy and add, further sources. For run, at most one script, which is the command.
  std::vector<InlineFile> files;
  std::vector<RunMount> mounts;
  bool is_offline = false;  // The command can reach nothing, whatever the build's network policy.
  std::vector<std::string> excludes;  // Patterns of files that are not copied.
  bool keeps_parents = false;         // Each source is copied with the folders that lead to it.
  std::string checksum;               // What a URL's content must hash to, as sha256:HEX.
  // Whether add unpacks tar archives. By default it unpacks all but those from a URL.
  std::optional<bool> unpacks;
  std::optional<HealthCheck> health_check;  // Without its command. Unset for HEALTHCHECK NONE.
};

BOOST_DESCRIBE_ENUM(Instruction::Verb, run, copy, add, env, build_env, arg, workdir, user, cmd,
                    entrypoint, shell, apps, healthcheck)
BOOST_DESCRIBE_STRUCT(Instruction, (),
                      (verb, label, number, words, in_shell, user, mode, copies_as_user, from,
                       upload, content, secrets, apps, force, files, mounts, is_offline, excludes,
                       keeps_parents, checksum, unpacks, health_check))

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
  std::vector<RegistryLogin> logins;  // Each names its registry. `login` takes precedence.
  Environment secrets;                // The values for secret mounts, in base64, by id.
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
                      (id, template_name, stages, login, logins, secrets, tags, description, force,
                       pull, start, builder, resources, network_policy))

// Returns whether ADD downloads this source.
inline bool is_http_url(std::string_view source) {
  return source.starts_with("http://") || source.starts_with("https://");
}

// Returns the stages of a Dockerfile, up to the stage named `target` unless that is empty.
// `arguments` are the build arguments, and `context` is the upload that COPY reads. Throws an error
// that names the line.
std::vector<Stage> parse_dockerfile(std::string_view text, const Environment& arguments,
                                    std::string_view target, const std::string& context);

}  // namespace space
