#pragma once

#include <optional>

#include "cli/commands/commands.hpp"

namespace space::cli {

// What is left out stays as it is, or takes the server's default.
struct PoolOptions {
  std::string id;  // Or the start of one. With it, the template and size are that pool's.
  std::string template_ref;
  std::string content_hash;
  std::string org;
  SandboxOptions sandbox;  // Its size.
  std::optional<int64_t> target_ready_slots;
  std::optional<int64_t> min_ready_slots;
  std::optional<int64_t> max_ready_slots;
  std::optional<int64_t> retain_releases;
  std::optional<int64_t> refill_per_tick;
  std::optional<int64_t> max_warming_slots;
  bool disabled = false;
  bool wait = false;
};

Task<int> pool_list(ClientOptions client, PoolOptions which, Format format);
Task<int> pool_get(ClientOptions client, PoolOptions which, Format format);
Task<int> pool_create(ClientOptions client, PoolOptions options, Format format);
Task<int> pool_update(ClientOptions client, PoolOptions options, Format format);
Task<int> pool_delete(ClientOptions client, PoolOptions which, Format format);
Task<int> pool_policy_set(ClientOptions client, PoolOptions options, Format format);
Task<int> pool_policy_list(ClientOptions client, Format format);

// Shows it, after changing what is given.
Task<int> base_snapshot_policy(ClientOptions client, std::string name, std::optional<bool> ensure,
                               SandboxOptions size, Format format);

// Of the caller's organisation, if `org` is empty.
Task<int> quota_show(ClientOptions client, std::string org, Format format);
Task<int> quota_set(ClientOptions client, std::string org, Quota quota, Format format);

}  // namespace space::cli
