// `space env`: prints the variables with which clients reach this host's server.
#include "cli/commands/commands.hpp"
#include "control/accounts/accounts.hpp"
#include "server/data_dir.hpp"

namespace space::cli {
namespace {

Task<int> print_env(fs::path data_dir, Format format) {
  const server::Contact contact = server::Contact::load(data_dir);
  // All of E2B's variables are set, because its SDKs fall back to E2B's public service for any that
  // is missing.
  Environment variables{{"SPACE_API_URL", contact.api_url},
                        {"SPACE_DATA_PLANE_URL", contact.data_plane_url},
                        {"SPACE_API_TOKEN", contact.token},
                        {"E2B_API_URL", contact.api_url},
                        {"E2B_VOLUME_API_URL", contact.api_url},
                        {"E2B_SANDBOX_URL", contact.data_plane_url},
                        {"E2B_DOMAIN", contact.e2b_domain},
                        {"E2B_API_KEY", cat(control::kE2bKeyPrefix, contact.token)}};
  if (!contact.trusted_roots.empty())
    variables.insert(
        {{"SSL_CERT_FILE", contact.trusted_roots}, {"NODE_EXTRA_CA_CERTS", contact.trusted_roots}});
  if (format == Format::json) {
    print(to_text(to_json(variables)));
  } else {
    for (const auto& [name, value] : variables) print_export(name, value);
  }
  co_return 0;
}

}  // namespace

void add_env_command(CommandTree& tree) {
  CLI::App& command =
      tree.add("env", "Print the variables that clients need: eval \"$(space env)\"",
               [&tree](const Executor&) { return print_env(tree.data_dir, tree.format()); });
  tree.add_data_dir(command);
  tree.add_json(command);
  tree.add_examples("space env --json");
}

}  // namespace space::cli
