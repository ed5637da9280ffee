// `space node`: a cluster's worker nodes.
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct NodeCommandOptions {
  std::string node;
  bool include_deleted = false;
  bool forced = false;
  bool rotate = false;
};

using NodeCommands = ClientCommands<NodeCommandOptions>;

// Sends a request to the admin API, and prints the node or nodes in the response.
Task<int> show_nodes(ClientOptions client, std::string method, std::string path, json::value body,
                     Format format) {
  ApiClient api{client};
  const json::value answer =
      co_await api.admin(std::move(method), std::move(path), std::move(body));
  co_return print_result(answer, format,
                         {{"ID", "id"},
                          {"NAME", "name"},
                          {"STATE", "state"},
                          {"CORDONED", "cordoned"},
                          {"DRAIN", "drain_phase"},
                          {"RUNTIME", "runtime"},
                          {"SANDBOXES", "sandboxes"},
                          {"FREE MIB", "free_mib"},
                          {"ADDRESS", "address"}});
}

std::string node_path(const std::string& node) { return "/nodes/" + http::percent_encode(node); }

Task<int> node_list(ClientOptions client, const NodeCommandOptions& options, Format format) {
  return show_nodes(std::move(client), "GET",
                    cat("/nodes?include_deleted=", options.include_deleted ? "true" : "false"), {},
                    format);
}

Task<int> node_get(ClientOptions client, const NodeCommandOptions& options, Format format) {
  return show_nodes(std::move(client), "GET", node_path(options.node), {}, format);
}

Task<int> node_act(const std::string& verb, ClientOptions client, const NodeCommandOptions& options,
                   Format format) {
  return show_nodes(std::move(client), "POST", cat(node_path(options.node), ':', verb),
                    json::object{{"forced", options.forced}}, format);
}

Task<int> node_token(ClientOptions client, NodeCommandOptions options, Format format) {
  ApiClient api{client};
  const json::value answer = co_await api.admin(
      options.rotate ? "POST" : "GET", options.rotate ? "/join-token:rotate" : "/join-token");
  print(format == Format::json ? to_text(answer) : text_at(answer, "token"));
  co_return 0;
}

Task<int> refuse_runtime_command(const ClientOptions& /*client*/,
                                 const NodeCommandOptions& /*options*/, Format /*format*/) {
  throw Error(Code::failed_precondition,
              "there are no runtime environments: upgrade a worker by replacing its binary");
}

CLI::App& add_for_node(const NodeCommands& commands, const std::string& name,
                       const std::string& help, NodeCommands::Handler handler) {
  CLI::App& command = commands.add_with_json(name, help, std::move(handler));
  command
      .add_option("node", commands.options().node,
                  "Its name, its id, or four or more characters of that")
      ->required();
  return command;
}

// Adds a command that posts `verb` to a node. The command's name is the verb followed by `suffix`.
CLI::App& add_node_action(const NodeCommands& commands, const std::string& verb,
                          const std::string& help, const std::string& suffix = "") {
  return add_for_node(commands, verb + suffix, help, std::bind_front(node_act, verb));
}

void add_node_queries(const NodeCommands& commands, const std::string& list_name,
                      const std::string& get_name) {
  commands.add_with_json(list_name, "List nodes", node_list)
      .add_flag("--include-deleted", commands.options().include_deleted,
                "Those that have been terminated too");
  add_for_node(commands, get_name, "Show one", node_get);
}

void add_drain_and_terminate(const NodeCommands& commands, const std::string& suffix) {
  add_node_action(commands, "drain", "Suspend its sandboxes, and wake them on other nodes", suffix);
  add_node_action(commands, "undrain", "Stop draining it, and uncordon it", suffix);
  add_node_action(commands, "terminate", "Take it out of the cluster for good", suffix)
      .add_flag("--forced", commands.options().forced, "Even with sandboxes, as if it were lost");
}

// Adds the top-level spellings of Perplexity's operator CLI, such as `space drain-node`.
void add_compatibility_commands(CommandTree& tree) {
  const NodeCommands commands{tree};
  add_node_queries(commands, "list-nodes", "get-node");
  add_drain_and_terminate(commands, "-node");
  commands.add_with_json("runtime", "", refuse_runtime_command).allow_extras();
  for (const char* name :
       {"list-nodes", "get-node", "drain-node", "undrain-node", "terminate-node", "runtime"})
    hide_from_help(*tree.app.get_subcommand(name));
}

}  // namespace

void add_node_commands(CommandTree& tree) {
  const NodeCommands commands{tree,
                              tree.add_group("node", "See, drain and retire a cluster's workers")};
  add_node_queries(commands, "list", "get");
  add_node_action(commands, "cordon", "Place nothing new on it");
  add_node_action(commands, "uncordon", "Undo that");
  add_drain_and_terminate(commands, "");
  commands.add_with_json("token", "Print the token with which a worker joins", node_token)
      .add_flag("--rotate", commands.options().rotate,
                "Make a new one; nodes that have joined stay");

  add_compatibility_commands(tree);

  tree.add_examples(R"(
space node list
space node drain worker-2
)");
}

}  // namespace space::cli
