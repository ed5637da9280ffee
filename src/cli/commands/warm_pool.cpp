// `space warm-pool`: pools of sandboxes that are started before anyone asks for them.
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/table.hpp"
#include "model/template_ref.hpp"

namespace space::cli {
namespace {

// A setting that is left out keeps its value on an update, and takes the server's default on a
// create. The exception is --disabled: without it, an update enables the pool.
struct PoolOptions {
  // A pool's id, which may be abbreviated. It selects the pool without --template and a size.
  std::string id;
  std::string template_ref;
  std::string content_hash;
  std::string org;
  // Only the size fields are used.
  SandboxOptions sandbox;
  std::optional<int64_t> target_ready_slots;
  std::optional<int64_t> min_ready_slots;
  std::optional<int64_t> max_ready_slots;
  std::optional<int64_t> retain_releases;
  std::optional<int64_t> refill_per_tick;
  std::optional<int64_t> max_warming_slots;
  bool disabled = false;
  bool wait = false;
};

int show_pools(const json::value& answer, Format format) {
  return print_result(answer, format,
                      {{"ID", "id"},
                       {"TEMPLATE", "template_name"},
                       {"VCPU", "vcpu"},
                       {"MIB", "memory_mib"},
                       {"TARGET", "target_ready_slots"},
                       {"READY", "ready_slots"},
                       {"WARMING", "warming_slots"},
                       {"CLAIMED", "claimed_slots"},
                       {"ENABLED", "enabled"},
                       {"MANAGED BY", "managed_by"},
                       {"PROBLEM", "problem"}});
}

int show_policies(const json::value& answer, Format format) {
  return print_result(answer, format,
                      {{"TEMPLATE", "template_name"},
                       {"VCPU", "vcpu"},
                       {"MIB", "memory_mib"},
                       {"MIN", "min_ready_slots"},
                       {"MAX", "max_ready_slots"},
                       {"RELEASES", "retain_releases"},
                       {"ENABLED", "enabled"}});
}

// Returns `body` with the settings that the user gave. A template, digest or organisation that is
// already in `body` is kept.
json::object pool_body(const PoolOptions& options, json::object body = {}) {
  for (const auto& [key, value] : {std::pair{"vcpu", options.sandbox.vcpu},
                                   {"memory_mib", options.sandbox.memory_mib},
                                   {"disk_mib", options.sandbox.disk_mib},
                                   {"target_ready_slots", options.target_ready_slots},
                                   {"min_ready_slots", options.min_ready_slots},
                                   {"max_ready_slots", options.max_ready_slots},
                                   {"retain_releases", options.retain_releases},
                                   {"refill_per_tick", options.refill_per_tick},
                                   {"max_warming_slots", options.max_warming_slots}}) {
    if (value) body[key] = *value;
  }
  for (const auto& [key, value] : {std::pair{"template_name", options.template_ref},
                                   {"content_hash", options.content_hash},
                                   {"org_id", options.org}}) {
    if (!value.empty()) body.emplace(key, value);
  }
  body["enabled"] = !options.disabled;
  return body;
}

Task<json::array> matching_pools(ApiClient& api, const PoolOptions& filter) {
  const TemplateRef ref =
      filter.template_ref.empty() ? TemplateRef{} : TemplateRef::parse(filter.template_ref);
  const std::string digest = filter.content_hash.empty() ? ref.digest : filter.content_hash;
  const json::value all = co_await api.admin("GET", "/warm-pools");
  json::array found;
  for (const json::value& pool : all.as_array()) {
    const auto has = [&](const char* key, std::optional<int64_t> value) {
      return !value || pool.at(key) == *value;
    };
    if ((ref.name.empty() || text_at(pool, "template_name") == ref.name) &&
        text_at(pool, "content_hash").starts_with(digest) &&
        text_at(pool, "org_id").starts_with(filter.org) && has("vcpu", filter.sandbox.vcpu) &&
        has("memory_mib", filter.sandbox.memory_mib))
      found.push_back(pool);
  }
  if (!filter.id.empty())
    found = json::array(1, find_by_name_or_id(found, filter.id, "warm-pool", {}));
  co_return found;
}

Task<json::value> one_pool(ApiClient& api, const PoolOptions& filter) {
  if (filter.id.empty() && filter.template_ref.empty())
    throw Error(Code::invalid_argument, "name the pool by its id, or with --template");
  const json::array found = co_await matching_pools(api, filter);
  if (found.size() == 1) co_return found[0];
  throw Error(Code::invalid_argument,
              found.empty() ? "no warm pool matches" : "several warm pools match",
              ": `space warm-pool list` shows their ids");
}

Task<int> put_and_show(ApiClient& api, json::object body, bool wait, Format format) {
  json::value pool = co_await api.admin("PUT", "/warm-pools", std::move(body));
  // This loop needs no timeout, because the pool either fills or reports a problem.
  while (wait && pool.at("enabled") == true &&
         pool.at("ready_slots").as_int64() < pool.at("target_ready_slots").as_int64()) {
    co_await sleep_for(100ms);
    pool = co_await api.admin("GET", "/warm-pools/" + text_at(pool, "id"));
    if (!pool.at("problem").is_null())
      throw Error(Code::failed_precondition,
                  "the pool is set, but is not filling: ", text_at(pool, "problem"));
  }
  co_return show_pools(pool, format);
}

Task<int> pool_list(ClientOptions client, PoolOptions options, Format format) {
  ApiClient api{client};
  co_return show_pools(co_await matching_pools(api, options), format);
}

Task<int> pool_get(ClientOptions client, PoolOptions options, Format format) {
  ApiClient api{client};
  co_return show_pools(co_await one_pool(api, options), format);
}

Task<int> pool_create(ClientOptions client, PoolOptions options, Format format) {
  ApiClient api{client};
  co_return co_await put_and_show(api, pool_body(options), options.wait, format);
}

Task<int> pool_update(ClientOptions client, PoolOptions options, Format format) {
  ApiClient api{client};
  const json::value pool = co_await one_pool(api, options);
  json::object kept;
  for (const char* key : {"template_name", "content_hash", "org_id", "vcpu", "memory_mib",
                          "disk_mib", "target_ready_slots", "refill_per_tick", "max_warming_slots"})
    kept[key] = pool.at(key);
  co_return co_await put_and_show(api, pool_body(options, std::move(kept)), options.wait, format);
}

Task<int> pool_delete(ClientOptions client, PoolOptions options, Format format) {
  ApiClient api{client};
  const json::value pool = co_await one_pool(api, options);
  co_return show_pools(co_await api.admin("DELETE", "/warm-pools/" + text_at(pool, "id")), format);
}

Task<int> pool_policy_set(ClientOptions client, PoolOptions options, Format format) {
  ApiClient api{client};
  co_return show_policies(co_await api.admin("PUT", "/warm-pool-policies", pool_body(options)),
                          format);
}

Task<int> pool_policy_list(ClientOptions client, PoolOptions /*options*/, Format format) {
  ApiClient api{client};
  co_return show_policies(co_await api.admin("GET", "/warm-pool-policies"), format);
}

using PoolHandler = ClientCommands<PoolOptions>::Handler;

// Runs `handler` after replacing the name in --org, if there is one, by the organisation's id.
Task<int> resolve_org_and_run(PoolHandler handler, ClientOptions client, PoolOptions options,
                              Format format) {
  ApiClient api{client};
  if (!options.org.empty()) options.org = co_await find_org(api, options.org);
  co_return co_await handler(std::move(client), std::move(options), format);
}

void add_pool_argument(CLI::App& command, PoolOptions& options) {
  command.add_option("pool", options.id, "Its id, or the start or end of that");
}

void add_refill_settings(CLI::App& command, PoolOptions& options) {
  setting(command, "--refill-per-tick", options.refill_per_tick, "The most that start in a second");
  setting(command, "--max-warming-slots", options.max_warming_slots, "The most that start at once");
  switch_setting(command, "--disabled", options.disabled, "Keep none ready");
}

void add_target_settings(CLI::App& command, PoolOptions& options) {
  switch_setting(command, "--wait", options.wait, "Return only once it is full");
  setting(command, "--target-ready-slots", options.target_ready_slots, "How many to keep ready");
}

}  // namespace

void add_warm_pool_commands(CommandTree& tree) {
  const ClientCommands<PoolOptions> commands{
      tree, tree.add_group("warm-pool", "Keep sandboxes ready before they are asked for")};
  PoolOptions& options = commands.options();
  // Adds a command with the flags that select pools by release, organisation and size.
  const auto add = [&](const char* name, const char* help, PoolHandler handler) -> CLI::App& {
    CLI::App& command =
        commands.add(name, help, std::bind_front(resolve_org_and_run, std::move(handler)));
    setting(command, "--template", options.template_ref, "NAME, NAME:TAG or NAME@DIGEST");
    setting(command, "--content-hash", options.content_hash, "The digest of its release");
    setting(command, "--org", options.org, "The organisation whose template it is");
    add_size_settings(command, options.sandbox);
    tree.add_json(command);
    return command;
  };

  add("list", "List pools", pool_list);
  add_pool_argument(add("get", "Show one", pool_get), options);

  CLI::App& create = add("create", "Keep a pool of one release and size", pool_create);
  create.alias("add");
  add_refill_settings(create, options);
  add_target_settings(create, options);
  create.get_option("--template")->required();
  create.get_option("--target-ready-slots")->required();

  CLI::App& update = add("update", "Change one", pool_update);
  add_pool_argument(update, options);
  add_refill_settings(update, options);
  add_target_settings(update, options);
  ignore_env_and_config(update);

  CLI::App& remove = add("delete", "Disable one, and free its sandboxes", pool_delete);
  add_pool_argument(remove, options);
  ignore_env_and_config(remove);

  CLI::App& policy =
      add("set-policy", "Keep pools that follow a template's releases and demand", pool_policy_set);
  add_refill_settings(policy, options);
  policy.get_option("--template")->required();
  setting(policy, "--min-ready-slots", options.min_ready_slots, "With no demand")->required();
  setting(policy, "--max-ready-slots", options.max_ready_slots, "With the most")->required();
  setting(policy, "--retain-releases", options.retain_releases, "How many releases have a pool");

  commands.add_with_json("policies", "List policies", pool_policy_list);

  tree.add_examples(R"(
space warm-pool create --template my-app --target-ready-slots 5 --wait
space warm-pool set-policy --template my-app --min-ready-slots 2 --max-ready-slots 20
)");
}

}  // namespace space::cli
