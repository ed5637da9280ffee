// `space volume`: disks that outlive the sandboxes that mount them.
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct VolumeOptions {
  std::string name;
  int64_t size_gib = 10;
  // The names or ids of the volumes to delete.
  std::vector<std::string> volumes;
};

Task<int> volume_create(ClientOptions client, VolumeOptions options, Format /*format*/) {
  ApiClient api{client};
  ApiClient::Request request{"POST", "/volumes",
                             json::object{{"name", options.name}, {"size_gib", options.size_gib}}};
  const json::value operation = co_await api.call(std::move(request));
  print(text_at(operation, "target_id"));
  co_return 0;
}

Task<int> volume_list(ClientOptions client, VolumeOptions /*options*/, Format format) {
  ApiClient api{client};
  json::array volumes;
  json::value after = "";
  while (!after.is_null()) {
    ApiClient::Request request{"GET", cat("/volumes?after=", after.as_string())};
    const json::value page = co_await api.call(std::move(request));
    for (const json::value& volume : page.at("volumes").as_array()) volumes.push_back(volume);
    after = page.at("next_after");
  }
  co_return print_result(volumes, format,
                         {{"ID", "volume_id"},
                          {"NAME", "name"},
                          {"GIB", "size_gib"},
                          {"STATE", "state"},
                          {"ACCESS", "permissions"},
                          {"SANDBOX", "sandbox_id"}});
}

Task<int> volume_delete(ClientOptions client, VolumeOptions options, Format /*format*/) {
  ApiClient api{client};
  for (const std::string& volume : options.volumes) {
    ApiClient::Request request{"DELETE", volume_path(volume)};
    co_await api.call(std::move(request));
  }
  co_return 0;
}

}  // namespace

void add_volume_commands(CommandTree& tree) {
  const ClientCommands<VolumeOptions> commands{
      tree, tree.add_group("volume", "Keep disks that outlive sandboxes")};
  VolumeOptions& options = commands.options();

  CLI::App& create = commands.add("create", "Create a volume, and print its id", volume_create);
  create.add_option("name", options.name, "A name to know it by")->required();
  setting(create, "--size-gib", options.size_gib, "The most that it can hold");

  commands.add_with_json("list", "List volumes", volume_list);

  CLI::App& remove =
      commands.add("delete", "Delete volumes, with all that they hold", volume_delete);
  remove.add_option("volumes", options.volumes, "Their names or ids")->required();

  tree.add_examples("space volume create notes --size-gib 10");
}

}  // namespace space::cli
