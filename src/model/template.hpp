#pragma once

#include <optional>
#include <vector>

#include "model/sandbox.hpp"
#include "model/template_ref.hpp"

namespace space {

// A program that starts when the guest boots, and is restarted if it exits, unless it does so too
// often.
struct App {
  struct ReadinessProbe {
    // With "launch" the app is ready once it has started, and with "exec" once `command` succeeds.
    std::string type = "launch";
    std::vector<std::string> command;
  };

  std::string name;
  std::vector<std::string> command;
  std::string user;  // If `user` or `working_directory` is empty, the image's setting applies.
  std::string working_directory;
  Environment env;
  ReadinessProbe readiness;
  int64_t startup_timeout_secs = 60;
  std::string startup_policy = "best-effort";

  bool is_required() const { return startup_policy == "required"; }
};
BOOST_DESCRIBE_STRUCT(App::ReadinessProbe, (), (type, command))
BOOST_DESCRIBE_STRUCT(App, (),
                      (name, command, user, working_directory, env, readiness, startup_timeout_secs,
                       startup_policy))

// A command that succeeds while an image's main program works, as in Docker's HEALTHCHECK. A zero
// stands for Docker's default.
struct HealthCheck {
  std::vector<std::string> command;
  Duration start_period{};
  Duration interval{};
  int64_t retries = 0;

  // Returns how long a program that has just started may fail the check.
  int64_t startup_timeout_secs() const;
};
BOOST_DESCRIBE_STRUCT(HealthCheck, (), (command, start_period, interval, retries))

// An image's settings: everything about the image except its files.
struct ImageConfig {
  std::string user = "root";
  Environment env;
  std::string workdir;  // If empty, the user's home directory.
  std::vector<std::string> entrypoint;
  std::vector<std::string> cmd;
  std::vector<App> apps;
  Resources resources;
  std::optional<HealthCheck> health_check;
  std::optional<bool> containers;  // Whether a Docker daemon runs, unless a create says otherwise.
};
BOOST_DESCRIBE_STRUCT(ImageConfig, (),
                      (user, env, workdir, entrypoint, cmd, apps, resources, health_check,
                       containers))

// The settings that a template's sandboxes get unless their create request overrides them.
struct TemplateDefaults {
  std::optional<IdlePolicy> idle_policy;
  std::optional<json::value> network_policy;
  Resources resources;
};
BOOST_DESCRIBE_STRUCT(TemplateDefaults, (), (idle_policy, network_policy, resources))

// A named series of images (releases) from which sandboxes are created.
struct Template {
  OrgId org_id;  // Empty for a system template, which all organisations share.
  std::string name;
  std::string description;
  TemplateDefaults defaults;
  Time created_at;
  Time updated_at;
};
BOOST_DESCRIBE_STRUCT(Template, (), (org_id, name, description, defaults, created_at, updated_at))

// One layer of an image. Images that have a layer in common store it once.
struct Layer {
  std::string key;  // A digest of the organisation, this layer, and every layer below it.
  int64_t bytes = 0;
};
BOOST_DESCRIBE_STRUCT(Layer, (), (key, bytes))

// One immutable image of a template.
struct Release {
  ReleaseId id;
  OrgId org_id;
  std::string template_name;
  std::string digest;  // Identifies the image file and `config` together.
  // The hex digest of the image file alone. Several releases may share one file.
  std::string file_digest;
  int64_t size_bytes = 0;
  // The lowest comes first. A system image, and one that version 0.1 made, has none.
  std::vector<Layer> layers;
  ImageConfig config;
  std::string source;  // The registry image that the release was imported from, or empty.
  // A cache key over all inputs of the image file, so that the same file is not built twice.
  std::string made_key;
  Time created_at;
  // When the release was last published or lost a tag. An unused release's retention counts from
  // here.
  Time wanted_at;

  bool is_system() const { return org_id == OrgId{}; }
  void compute_digest();  // Computes `digest` from `file_digest` and `config`.
};
BOOST_DESCRIBE_STRUCT(Release, (),
                      (id, org_id, template_name, digest, file_digest, size_bytes, layers, config,
                       source, made_key, created_at, wanted_at))

// A movable name, such as "latest", for one release of a template.
struct Tag {
  OrgId org_id;
  std::string template_name;
  std::string name;
  ReleaseId release_id;
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(Tag, (), (org_id, template_name, name, release_id, created_at))

BOOST_DEFINE_FIXED_ENUM_CLASS(BuildState, uint8_t, pending, running, succeeded, failed)

// The record of an image build or import.
struct Build {
  // The whole `error` of a build that its owner has cancelled. Clients wait for a build to succeed
  // or fail, so a cancellation is no state of its own.
  static constexpr const char* kCancelled = "the build was cancelled";

  BuildId id;
  OrgId org_id;
  std::string template_name;
  BuildState state = BuildState::pending;
  std::optional<std::string> digest;
  std::optional<std::string> error;
  // The last step that has begun, counted from 1. It is 0 before the first step, and -1 after the
  // last.
  int64_t step = 0;
  Time created_at;
  Time updated_at;

  Location node_id;

  bool has_ended() const { return state == BuildState::succeeded || state == BuildState::failed; }
};
BOOST_DESCRIBE_STRUCT(Build, (),
                      (id, org_id, template_name, state, digest, error, step, created_at,
                       updated_at, node_id))

struct LogLine {
  Time time;
  int64_t step = 0;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(LogLine, (), (time, step, text))

// Returns at most `limit` lines of `log`, starting at `offset`.
std::vector<LogLine> log_page(const std::vector<LogLine>& log, size_t offset, size_t limit);

constexpr std::array kSystemTemplates{"seed",   "base",    "code-runtime",
                                      "docker", "browser", "desktop"};

// Returns the canonical name if `name` is a system template or an alias of one, and otherwise
// nullopt.
std::optional<std::string> system_template_name(std::string_view name);
// Returns whether no organisation may have a template of this name. Where one has a template that
// is named like any other system template, the name means its own.
bool is_reserved_template_name(std::string_view name);

// Throws an error that names the invalid field.
void validate(const std::vector<App>& apps);

// Returns "docker://IMAGE", given either that or a bare IMAGE. Throws unless `image` is a valid
// name for an image in a registry.
std::string registry_source(std::string_view image);
// Returns the registry's host, with its port if it has one, for a result of `registry_source`.
std::string registry_of(std::string_view source);
// Returns the name of the template that an image is imported into if the caller names none.
std::string template_name_for(std::string_view source);

}  // namespace space
