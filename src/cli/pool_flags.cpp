#include <memory>

#include "cli/commands/client_flags.hpp"
#include "cli/client/lookup.hpp"
#include "cli/commands/warm_pool.hpp"

namespace space::cli {

namespace {

// The flags of the commands for warm pools and quotas.
class PoolCommands : ClientFlags {
 public:
  explicit PoolCommands(CommandTree& tree) : ClientFlags(tree) {
    add_pools(tree.add_group("warm-pool", "Keep sandboxes ready before they are asked for"));
    add_quotas(tree.add_group("quota", "See and set what an organisation may hold"));
  }

 private:
  using PoolCommand = Task<int> (*)(ClientOptions, PoolOptions, Format);

  CLI::App& add_pool_command(const std::string& name, const std::string& help, PoolCommand work,
                             CLI::App* group) {
    CLI::App& command =
        add_client_command(name, help, [this, work] { return in_org(work); }, group);
    setting(command, "--template", pool_.template_ref, "NAME, NAME:TAG or NAME@DIGEST");
    setting(command, "--content-hash", pool_.content_hash, "The digest of its release");
    setting(command, "--org", pool_.org, "The organisation whose template it is");
    add_size_settings(command, pool_.sandbox);
    tree_.add_json(command);
    return command;
  }

  Task<int> in_org(PoolCommand work) {
    ApiClient api{client()};
    if (!pool_.org.empty()) pool_.org = co_await find_org(api, pool_.org);
    co_return co_await work(client(), pool_, tree_.format());
  }

  CLI::App& with_id(CLI::App& command) {
    command.add_option("pool", pool_.id, "Its id, or the start or end of that");
    return command;
  }

  CLI::App& with_pace(CLI::App& command) {
    setting(command, "--refill-per-tick", pool_.refill_per_tick, "The most that start in a second");
    setting(command, "--max-warming-slots", pool_.max_warming_slots, "The most that start at once");
    switch_for(command, "--disabled", pool_.disabled, "Keep none ready");
    return command;
  }

  CLI::Option* add_target(CLI::App& command) {
    switch_for(command, "--wait", pool_.wait, "Return only once it is full");
    return setting(command, "--target-ready-slots", pool_.target_ready_slots,
                   "How many to keep ready");
  }

  void add_pools(CLI::App* group) {
    add_pool_command("list", "List pools", pool_list, group);
    with_id(add_pool_command("get", "Show one", pool_get, group));
    CLI::App& create = with_pace(
        add_pool_command("create", "Keep a pool of one release and size", pool_create, group));
    create.alias("add")->get_option("--template")->required();
    add_target(create)->required();
    CLI::App& update =
        with_pace(with_id(add_pool_command("update", "Change one", pool_update, group)));
    add_target(update);
    from_flags_alone(update);
    from_flags_alone(with_id(
        add_pool_command("delete", "Disable one, and free its sandboxes", pool_delete, group)));

    CLI::App& policy = with_pace(
        add_pool_command("set-policy", "Keep pools that follow a template's releases and demand",
                         pool_policy_set, group));
    policy.get_option("--template")->required();
    setting(policy, "--min-ready-slots", pool_.min_ready_slots, "With no demand")->required();
    setting(policy, "--max-ready-slots", pool_.max_ready_slots, "With the most")->required();
    setting(policy, "--retain-releases", pool_.retain_releases, "How many releases have a pool");
    tree_.add_json(add_client_command(
        "policies", "List policies", [this] { return pool_policy_list(client(), tree_.format()); },
        group));
  }

  void add_quotas(CLI::App* group) {
    CLI::App& show = add_client_command(
        "show", "Show usage and limits",
        [this] { return quota_show(client(), pool_.org, tree_.format()); }, group);
    show.add_option("org", pool_.org, "An organisation; your own by default");
    tree_.add_json(show);
    CLI::App& set = add_client_command(
        "set", "Set limits; those left out go back to the server's default",
        [this] { return quota_set(client(), pool_.org, quota_, tree_.format()); }, group);
    set.add_option("org", pool_.org, "Its name or id")->required()->check(refuse_empty);
    set.add_option("--sandboxes", quota_.sandboxes, "That have not failed or been deleted");
    set.add_option("--vcpu", quota_.vcpu, "Of those that are not suspended or stopped");
    set.add_option("--memory-mib", quota_.memory_mib, "Likewise");
    set.add_option("--storage-mib", quota_.storage_mib,
                   "Of disks, volumes, checkpoints and images");
    tree_.add_json(set);
  }

  PoolOptions pool_;
  Quota quota_;
};

}  // namespace

std::shared_ptr<void> add_pool_commands(CommandTree& tree) {
  return std::make_shared<PoolCommands>(tree);
}

}  // namespace space::cli
