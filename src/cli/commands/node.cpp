#include <functional>
#include <memory>

#include "cli/client/api_client.hpp"
#include "cli/commands/client_flags.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {

namespace {

Task<int> show_nodes(ClientOptions client, std::string method, std::string path, json::value body,
                     Format format) {
  ApiClient api{client};
  const json::value answer =
      co_await api.admin(std::move(method), std::move(path), std::move(body));
  co_return show(answer, format,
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

Task<int> show_join_token(ClientOptions client, bool rotates, Format format) {
  ApiClient api{client};
  const json::value answer =
      co_await api.admin(rotates ? "POST" : "GET", rotates ? "/join-token:rotate" : "/join-token");
  print(format == Format::json ? to_text(answer) : text_at(answer, "token"));
  co_return 0;
}

// The commands for a cluster's nodes.
class NodeCommands : ClientFlags {
 public:
  explicit NodeCommands(CommandTree& tree)
      : ClientFlags(tree),
        group_(tree.add_group("node", "See, drain and retire a cluster's workers")) {
    add_list("list");
    add_get("get");
    add_action("cordon", "Place nothing new on it");
    add_action("uncordon", "Undo that");
    add_ways_out("");
    add("token", "Print the token with which a worker joins", [this] {
      return show_join_token(client(), is_set_, tree_.format());
    }).add_flag("--rotate", is_set_, "Make a new one; nodes that have joined stay");

    // The spellings of Perplexity's operator CLI, which the help leaves out.
    group_ = nullptr;
    add_list("list-nodes");
    add_get("get-node");
    add_ways_out("-node");
    add("runtime", "", []() -> Task<int> {
      throw Error(Code::failed_precondition,
                  "there are no runtime environments: upgrade a worker by replacing its binary");
    }).allow_extras();
  }

 private:
  void add_list(const std::string& name) {
    add(name, "List nodes", [this] {
      return show_nodes(client(), "GET", cat("/nodes?include_deleted=", is_set_ ? "true" : "false"),
                        {}, tree_.format());
    }).add_flag("--include-deleted", is_set_, "Those that have been terminated too");
  }

  void add_get(const std::string& name) {
    with_node(add(name, "Show one",
                  [this] { return show_nodes(client(), "GET", path(), {}, tree_.format()); }));
  }

  void add_ways_out(const std::string& suffix) {
    add_action("drain", "Suspend its sandboxes, and wake them on other nodes", suffix);
    add_action("undrain", "Stop draining it, and uncordon it", suffix);
    add_action("terminate", "Take it out of the cluster for good", suffix)
        .add_flag("--forced", is_set_, "Even with sandboxes, as if it were lost");
  }

  CLI::App& add(const std::string& name, const std::string& help, std::function<Task<int>()> work) {
    CLI::App& command = add_client_command(name, help, std::move(work), group_);
    if (group_ == nullptr) command.group("");
    tree_.add_json(command);
    return command;
  }

  CLI::App& with_node(CLI::App& command) {
    command.add_option("node", node_, "Its name, its id, or four or more characters of that")
        ->required();
    return command;
  }

  CLI::App& add_action(const std::string& verb, const std::string& help,
                       const std::string& suffix = "") {
    return with_node(add(verb + suffix, help, [this, verb] {
      return show_nodes(client(), "POST", cat(path(), ':', verb), json::object{{"forced", is_set_}},
                        tree_.format());
    }));
  }

  std::string path() const { return "/nodes/" + http::percent_encode(node_); }

  CLI::App* group_;
  std::string node_;
  bool is_set_ = false;  // The one switch that the chosen command has.
};

}  // namespace

std::shared_ptr<void> add_node_commands(CommandTree& tree) {
  return std::make_shared<NodeCommands>(tree);
}

}  // namespace space::cli
