// `space egress`: the log of a sandbox's outgoing connections and DNS lookups.
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct EgressLogOptions {
  std::string sandbox;
};

Task<int> egress_log(ClientOptions client, EgressLogOptions options, Format format) {
  ApiClient api{client};
  const json::array entries = co_await api.list(sandbox_path(options.sandbox) + "/egress-log");
  if (format == Format::json) {
    print(to_text(entries));
    co_return 0;
  }
  std::vector<Row> rows{
      {"TIME", "VERDICT", "PROTOCOL", "NAME", "ADDRESS", "PORT", "SENT", "RECEIVED", "RULE"}};
  for (const json::value& entry : entries) {
    Row& row = rows.emplace_back(1, cell(entry, "time").substr(11, 8));
    for (const char* key :
         {"verdict", "protocol", "name", "address", "port", "sent_bytes", "received_bytes", "rule"})
      row.push_back(cell(entry, key));
    if (!entry.at("error").is_null()) row.back() += "; " + cell(entry, "error");
    if (const json::value* exemption = entry.as_object().if_contains("exempt_with");
        exemption != nullptr && exemption->is_object())
      row.back() += "; try --exempt " +
                    cell(*exemption, exemption->get_object().contains("ip") ? "ip" : "domain");
  }
  print_table(rows);
  co_return 0;
}

}  // namespace

void add_egress_commands(CommandTree& tree) {
  const ClientCommands<EgressLogOptions> commands{
      tree, tree.add_group("egress", "See what leaves a sandbox")};
  tree.add_json(commands.add_for_sandbox("log", "Show what was allowed and denied, oldest first",
                                         egress_log));
  tree.add_examples("space egress log dev");
}

}  // namespace space::cli
