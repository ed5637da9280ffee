// `space audit`: the log of sign-ins and administrative changes.
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct AuditOptions {
  int64_t limit = 50;
};

Task<int> audit(ClientOptions client, AuditOptions options, Format format) {
  ApiClient api{client};
  const json::value page = co_await api.admin("GET", cat("/audit-events?limit=", options.limit));
  co_return print_result(page.at("data"), format,
                         {{"TIME", "created_at"},
                          {"WHO", "actor_email"},
                          {"ACTION", "action"},
                          {"STATUS", "status"},
                          {"FROM", "address"},
                          {"PATH", "path"},
                          {"DETAIL", "detail"}});
}

}  // namespace

void add_audit_command(CommandTree& tree) {
  const ClientCommands<AuditOptions> commands{tree};
  CLI::App& command = commands.add_with_json(
      "audit", "Show sign-ins and administrative changes, newest first", audit);
  command.add_option("--limit", commands.options().limit, "How many events")
      ->capture_default_str()
      ->check(CLI::Range(1, 1000));
  tree.add_examples("space audit --limit 20");
}

}  // namespace space::cli
