// `space quota`: an organisation's usage and limits.
#include "model/quota.hpp"

#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct QuotaOptions {
  // For `show`, an empty name means the caller's own organisation.
  std::string org;
  Quota limits;
};

int show_quota_status(const json::value& status, Format format) {
  if (format == Format::json) return print_result(status, format, {});
  json::array rows;
  for (const auto& [name, entry] : status.as_object())
    rows.push_back(
        json::object{{"name", name}, {"used", entry.at("used")}, {"limit", entry.at("limit")}});
  return print_result(rows, format, {{"QUOTA", "name"}, {"USED", "used"}, {"LIMIT", "limit"}});
}

Task<int> quota_show(ClientOptions client, QuotaOptions options, Format format) {
  ApiClient api{client};
  ApiClient::Request request{"GET", "/usage"};
  if (!options.org.empty()) {
    request.path = cat("/orgs/", co_await find_org(api, options.org), "/quota");
    request.root = ApiClient::kAdmin;
  }
  co_return show_quota_status(co_await api.call(std::move(request)), format);
}

Task<int> quota_set(ClientOptions client, QuotaOptions options, Format format) {
  ApiClient api{client};
  const std::string path = cat("/orgs/", co_await find_org(api, options.org), "/quota");
  co_return show_quota_status(co_await api.admin("PUT", path, to_json(options.limits)), format);
}

}  // namespace

void add_quota_commands(CommandTree& tree) {
  const ClientCommands<QuotaOptions> commands{
      tree, tree.add_group("quota", "See and set what an organisation may hold")};
  QuotaOptions& options = commands.options();

  CLI::App& show = commands.add("show", "Show usage and limits", quota_show);
  show.add_option("org", options.org, "An organisation; your own by default");
  tree.add_json(show);

  CLI::App& set =
      commands.add("set", "Set limits; those left out go back to the server's default", quota_set);
  set.add_option("org", options.org, "Its name or id")->required()->check(refuse_empty);
  set.add_option("--sandboxes", options.limits.sandboxes, "That have not failed or been deleted");
  set.add_option("--vcpu", options.limits.vcpu, "Of those that are not suspended or stopped");
  set.add_option("--memory-mib", options.limits.memory_mib, "Likewise");
  set.add_option("--storage-mib", options.limits.storage_mib,
                 "Of disks, volumes, checkpoints and images");
  tree.add_json(set);

  tree.add_examples("space quota set acme --sandboxes 100 --memory-mib 65536");
}

}  // namespace space::cli
