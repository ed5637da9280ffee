// `space migrate`: moves a server's records from SQLite to PostgreSQL.
#include "server/migrate.hpp"

#include "cli/commands/commands.hpp"
#include "cli/commands/server_flags.hpp"
#include "server/installation.hpp"

namespace space::cli {
namespace {

Task<int> migrate_and_report(fs::path data_dir, server::ServerOptions options) {
  const int64_t count = co_await server::migrate(std::move(data_dir), std::move(options));
  print("moved ", count, " records. From now on, start the server with --database-url; ",
        server::Installation::kMovedFile, " is the old database");
  co_return 0;
}

}  // namespace

void add_migrate_command(CommandTree& tree) {
  auto& options = tree.make_options<server::ServerOptions>();
  CLI::App& command =
      tree.add("migrate", "Move a stopped server's records from SQLite to PostgreSQL",
               [&tree, &options](const Executor&) {
                 return migrate_and_report(tree.data_dir, with_secrets(options));
               });
  tree.add_data_dir(command);
  setting(command, "--database-url", options.database_url, "An empty database")->required();
  path_setting(command, "--credentials-key-file", options.egress.key_file, "As the server has it");

  tree.add_examples("sudo space migrate --database-url postgresql://space@db.example/space");
}

}  // namespace space::cli
