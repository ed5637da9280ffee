#pragma once

#include <optional>
#include <vector>

#include "model/sandbox.hpp"
#include "model/template_ref.hpp"

namespace space {

// A program that starts with the guest, and again if it exits.
struct App {
  struct ReadinessProbe {
    std::string type = "launch";  // Or "exec": it is ready once `command` succeeds.
    std::vector<std::string> command;
  };

  std::string name;
  std::vector<std::string> command;
  std::string user;  // Empty, as for the next: the image's.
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

// All of an image but its files.
struct ImageConfig {
  std::string user = "root";
  Environment env;
  std::string workdir;  // Empty: the user's home.
  std::vector<std::string> entrypoint;
  std::vector<std::string> cmd;
  std::vector<App> apps;
  Resources resources;
};
BOOST_DESCRIBE_STRUCT(ImageConfig, (), (user, env, workdir, entrypoint, cmd, apps, resources))

// What a template's sandboxes get unless they ask for something else.
struct TemplateDefaults {
  std::optional<IdlePolicy> idle_policy;
  std::optional<json::value> network_policy;
  Resources resources;
};
BOOST_DESCRIBE_STRUCT(TemplateDefaults, (), (idle_policy, network_policy, resources))

struct Template {
  OrgId org_id;  // Empty for a system template, which all share.
  std::string name;
  std::string description;
  TemplateDefaults defaults;
  Time created_at;
  Time updated_at;
};
BOOST_DESCRIBE_STRUCT(Template, (), (org_id, name, description, defaults, created_at, updated_at))

// One image of a template, which never changes.
struct Release {
  ReleaseId id;
  OrgId org_id;
  std::string template_name;
  std::string digest;       // Of its files and its configuration together.
  std::string file_digest;  // In hex, of the file alone, which releases may share.
  int64_t size_bytes = 0;
  ImageConfig config;
  std::string source;    // What it was imported from, if it was.
  std::string made_key;  // Of all that went into the file, so that it need not be made again.
  Time created_at;
  Time wanted_at;  // When it was last published, or lost a tag.

  bool is_system() const { return org_id == OrgId{}; }
  void identify();  // Gives it its digest.
};
BOOST_DESCRIBE_STRUCT(Release, (),
                      (id, org_id, template_name, digest, file_digest, size_bytes, config, source,
                       made_key, created_at, wanted_at))

struct Tag {
  OrgId org_id;
  std::string template_name;
  std::string name;
  ReleaseId release_id;
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(Tag, (), (org_id, template_name, name, release_id, created_at))

BOOST_DEFINE_FIXED_ENUM_CLASS(BuildState, uint8_t, pending, running, succeeded, failed)

// An import or a build.
struct Build {
  BuildId id;
  OrgId org_id;
  std::string template_name;
  BuildState state = BuildState::pending;
  std::optional<std::string> digest;
  std::optional<std::string> error;
  int64_t step =
      0;  // The last that began, from 1. Before the first it is 0, and after the last -1.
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

std::vector<LogLine> part_of(const std::vector<LogLine>& log, size_t offset, size_t limit);

// The proper name, if this is that of a system template, or an alias of one.
std::optional<std::string> system_template_name(std::string_view name);

// Throws an error that names the field.
void validate(const std::vector<App>& apps);

// "docker://IMAGE" for a bare IMAGE. Throws unless it names an image in a registry.
std::string registry_source(std::string_view image);
// Its host, with the port if there is one.
std::string registry_of(std::string_view source);
// The template that an image goes to if no one names one.
std::string template_name_for(std::string_view source);

}  // namespace space
