// `space org`: the organisations that keep tenants apart.
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct OrgOptions {
  // The name or id of the organisation to rename.
  std::string org;
  std::string name;
  std::string slug;
};

int show_orgs(const json::value& orgs, Format format) {
  return print_result(orgs, format, {{"ID", "id"}, {"SLUG", "slug"}, {"NAME", "name"}});
}

Task<int> org_list(ClientOptions client, OrgOptions /*options*/, Format format) {
  ApiClient api{client};
  co_return show_orgs(co_await api.admin("GET", "/orgs"), format);
}

Task<int> org_create(ClientOptions client, OrgOptions options, Format format) {
  ApiClient api{client};
  json::object body{{"name", options.name}};
  if (!options.slug.empty()) body["slug"] = options.slug;
  co_return show_orgs(co_await api.admin("POST", "/orgs", body), format);
}

Task<int> org_rename(ClientOptions client, OrgOptions options, Format format) {
  ApiClient api{client};
  const std::string org = co_await find_org_path(api, options.org);
  const json::object body{{"name", options.name}};
  co_return show_orgs(co_await api.admin("PATCH", org, body), format);
}

}  // namespace

void add_org_commands(CommandTree& tree) {
  const ClientCommands<OrgOptions> commands{
      tree, tree.add_group("org", "Keep tenants apart, in organisations")};
  OrgOptions& options = commands.options();

  commands.add_with_json("list", "List organisations", org_list);

  CLI::App& create = commands.add_with_json("create", "Create one", org_create);
  create.add_option("name", options.name, "Its name")->required();
  create.add_option("--slug", options.slug, "A short name; made from the name by default");

  CLI::App& rename = commands.add_with_json("rename", "Change its name", org_rename);
  rename.add_option("org", options.org, "Its name or id")->required()->check(refuse_empty);
  rename.add_option("name", options.name, "The new name")->required();

  tree.add_examples("space org create Acme");
}

}  // namespace space::cli
