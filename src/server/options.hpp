// The server's settings. The flags in cli/commands/server_flags.cpp fill them in, and their help
// texts describe most fields.
#pragma once

#include "blobs/blob_store.hpp"
#include "gateway/messages.hpp"
#include "model/quota.hpp"
#include "node/builds/build_env.hpp"
#include "node/machines/engines.hpp"
#include "telemetry/requests.hpp"

namespace space::server {

// The settings that a host needs in order to run sandboxes.
struct NodeOptions {
  node::Settings node;
  node::EngineSettings engines;
  // If empty, the best engine that works on this host is chosen.
  std::optional<Engine> engine;
  // The bytes of the two executables that run in guests, embedded in the `space` binary.
  std::string_view agent;
  std::string_view packer;
};

// The blob store that keeps snapshots, images and volumes in addition to the node's own disk.
struct BlobStoreOptions {
  // A folder's path, or "s3://BUCKET[/PREFIX]".
  std::string blob_store;
  blobs::S3Settings s3;
  fs::path key_file;
};

struct EgressOptions {
  gateway::Settings gateway;
  // `profiles` and `exemptions` hold JSON text, which `egress_settings` parses.
  std::string profiles;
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
  // Settings of the controller role.
  Duration lease = 60s;
  std::string placement = "direct";
  fs::path pod_template;
  fs::path account_dir = "/var/run/secrets/kubernetes.io/serviceaccount";
  // Settings of the worker role.
  std::vector<std::string> controllers;
  std::string advertised;
  std::string node_name;
};

struct TelemetryOptions {
  std::string metrics_listen;
  telemetry::ScrapeAccess metrics_access;
  std::string otlp_endpoint;

  // Returns who may read /metrics on the management port, or nullopt if /metrics has its own port.
  std::optional<telemetry::ScrapeAccess> access_on_management_port() const {
    return metrics_listen.empty() ? std::optional{metrics_access} : std::nullopt;
  }
};

// The settings of `space up` and of every role of `space serve`. A role has flags only for the
// fields that it uses.
struct ServerOptions {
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
  BlobStoreOptions blobs;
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

}  // namespace space::server
