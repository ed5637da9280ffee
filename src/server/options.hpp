// The settings of each command, once flags and variables have been read.
#pragma once

#include "blobs/blob_store.hpp"
#include "gateway/messages.hpp"
#include "model/quota.hpp"
#include "node/builds/build_env.hpp"
#include "node/machines/engines.hpp"
#include "telemetry/requests.hpp"

namespace space::cli {

// What a host needs to run sandboxes.
// What `space down` does with running sandboxes.
enum class DownMode : uint8_t { suspend, stop };

struct NodeOptions {
  node::Settings node;
  node::EngineSettings engines;
  std::optional<Engine> engine;  // Empty: the best that works.
  std::string_view agent;        // The guest programs themselves.
  std::string_view packer;
};

// Where snapshots go besides the node's own disk.
struct ArchiveOptions {
  std::string blob_store;  // A folder, or "s3://…".
  blobs::S3Settings s3;
  fs::path key_file;
};

struct EgressOptions {
  gateway::Settings gateway;
  std::string profiles;  // JSON, as is the next.
  std::string exemptions;
  bool profiles_for_all = false;
  fs::path credentials_dir;
  fs::path key_file;
};

struct ImageOptions {
  node::ImageLimits limits;
  int64_t cache_mib = 50 * 1024;
  int64_t step_cache_mib = 20 * 1024;
  Duration retention = 7 * 24h;
  size_t builds_at_once = 4;
  std::vector<std::string> registries{"docker.io", "ghcr.io", "quay.io", "gcr.io",
                                      "public.ecr.aws"};
};

struct ClusterOptions {
  std::string internal_listen;
  std::string join_token;
  // Of a controller.
  Duration lease = 60s;
  std::string placement = "direct";
  fs::path pod_template;
  fs::path account_dir = "/var/run/secrets/kubernetes.io/serviceaccount";
  // Of a worker.
  std::vector<std::string> controllers;
  std::string advertised;
  std::string node_name;
};

struct TelemetryOptions {
  std::string metrics_listen;
  telemetry::ScrapeAccess metrics_access;
  std::string otlp_endpoint;

  std::optional<telemetry::ScrapeAccess> on_management_port() const {
    return metrics_listen.empty() ? std::optional{metrics_access} : std::nullopt;
  }
};

// Of `space up`, and of each role of `space serve`, which has flags for only those that it needs.
struct UpOptions {
  std::string database_url;
  ClusterOptions cluster;
  TelemetryOptions telemetry;
  Quota quota;
  int64_t queue_limit = 2000;
  int64_t seed_pool = 2;
  int64_t spare_engines = 2;
  ImageOptions images;
  EgressOptions egress;
  std::vector<std::string> federation_keys;
  ArchiveOptions archive;
  bool runtime_fallback = false;
  std::string listen = "127.0.0.1:8080";
  std::string data_plane_listen = "127.0.0.1:8090";
  std::string data_plane_public_url;
  std::string domain = "localhost";
  fs::path tls_certificate;
  fs::path tls_key;
  bool allows_plain_http = false;
  std::optional<std::string> console_password;

  bool requires_tls() const { return !tls_certificate.empty() && !allows_plain_http; }
};

// How to reach a server. What is empty comes from the data folder.
struct ClientOptions {
  fs::path data_dir;
  std::string api_url;
  std::string data_plane_url;
  std::string token;
};

struct SandboxOptions {
  std::string template_ref = "seed:latest";
  std::string name;
  std::vector<std::string> env;  // "NAME=value"
  std::optional<int64_t> vcpu;
  std::optional<int64_t> memory_mib;
  std::optional<int64_t> disk_mib;
  std::vector<std::string> metadata;  // "KEY=value"
  std::vector<std::string> allow;
  std::vector<std::string> credentials;
  std::string image;
  std::vector<std::string> volumes;  // "VOLUME:PATH[:ro]"
  std::string from_checkpoint;
  std::string idle_timeout;
  std::string idle_action;
  std::string max_lifetime;
  std::string suspended_retention;
};

// Of an import, and of a build.
struct BuildOptions {
  std::string name;    // NAME or NAME:TAG.
  std::string source;  // An image, or a folder.
  std::string list;    // A file of images, in place of both.
  size_t parallel = 4;
  std::string file;  // A Dockerfile, or a recipe.
  std::string target;
  std::vector<std::string> arguments;  // "NAME=value"
  std::vector<std::string> tags;
  std::string username;
  std::string registry;
  bool force = false;
  bool pull = false;
  bool start = false;
  bool in_background = false;
  bool offline = false;
  std::optional<int64_t> builder_memory_mib;
  SandboxOptions sandbox;  // The template's default size, and what the steps may reach.
};

struct CredentialOptions {
  std::string name;
  std::string preset;
  std::vector<std::string> hosts;
  std::string header;
  std::string scheme;
  std::string username;
  std::string file;
};

struct CommandOptions {
  bool interactive = false;      // Pass our standard input on.
  std::vector<std::string> env;  // "NAME=value"
  std::string cwd;
  std::string user;
  std::string timeout;
  std::vector<std::string> argv;
  std::optional<std::string> line;  // For the sandbox's shell, in place of those.
};

}  // namespace space::cli
