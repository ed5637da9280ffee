// `space sandbox`: the life cycle of sandboxes.
#include "model/sandbox.hpp"

#include "cli/client/builds.hpp"
#include "cli/client/network_policy.hpp"
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct SandboxCommandOptions {
  // The target of a command that takes one sandbox.
  std::string sandbox;
  // The targets of a command that takes several.
  std::vector<std::string> sandboxes;
  // Filters on metadata, each of the form KEY=VALUE.
  std::vector<std::string> where;
  // What `create` and `update` ask for.
  SandboxOptions spec;
  int64_t fork_count = 1;
  std::string timeout;
  std::string image_name;  // What `load-image` calls the image.
};

Task<json::value> fetch_sandbox(ApiClient& api, std::string_view id) {
  return api.call({"GET", sandbox_path(id)});
}

std::string filter_query(const std::vector<std::string>& where) {
  std::string query;
  for (const auto& item : parse_assignments(where, "--where"))
    query += cat("&metadata.", http::percent_encode(item.key()), '=',
                 http::percent_encode(item.value().get_string()));
  return query;
}

// Returns the sandbox's false conditions, except those whose reason only repeats its state.
std::vector<json::value> problems_of(const json::value& sandbox) {
  std::vector<json::value> problems;
  for (const json::value& condition : sandbox.at("conditions").as_array()) {
    if (condition.at("status") == "false" && condition.at("reason") != sandbox.at("state"))
      problems.push_back(condition);
  }
  return problems;
}

// Runs an operation on each sandbox, and goes on after a failure. Returns 1 if any failed.
Task<int> apply_to_each(ApiClient& api, std::vector<std::string> sandboxes, std::string method,
                        std::string suffix) {
  int exit_code = 0;
  for (const std::string& wanted : sandboxes) {
    try {
      const std::string id = co_await find_sandbox(api, wanted);
      co_await api.run_operation(method, sandbox_path(id) + suffix);
    } catch (const Error& error) {
      print_diagnostic(error.what());
      exit_code = 1;
    }
  }
  co_return exit_code;
}

Task<int> sandbox_create(ClientOptions client, SandboxCommandOptions options, Format format) {
  ApiClient api{client};
  const json::object body = co_await sandbox_body(api, options.spec);
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  ApiClient::Request create{"POST", "/sandboxes", body};
  const json::value accepted = co_await api.call(std::move(create));
  const std::string id = text_at(accepted, "sandbox_id");
  // Delete the sandbox if the wait fails or is interrupted, because the user has not seen its id
  // yet.
  co_await on_failure(interruptible(signals, api.wait_for_operation(accepted)),
                      delete_sandbox(api, id));
  if (format == Format::json) {
    print(to_text(co_await fetch_sandbox(api, id)));
  } else {
    print(id);
  }
  co_return 0;
}

Task<int> sandbox_list(ClientOptions client, SandboxCommandOptions options, Format format) {
  ApiClient api{client};
  const json::array sandboxes = co_await api.list("/sandboxes", filter_query(options.where));
  if (format == Format::json) {
    print(to_text(sandboxes));
    co_return 0;
  }
  std::vector<Row> rows{{"ID", "STATE", "TEMPLATE", "CREATED", "NAME"}};
  for (const json::value& sandbox : sandboxes) {
    std::string state = cell(sandbox, "state");
    for (const json::value& problem : problems_of(sandbox)) state += ',' + cell(problem, "reason");
    rows.push_back({cell(sandbox, "id"), state, cell(sandbox, "template"),
                    cell(sandbox, "created_at"), cell(sandbox, "name")});
  }
  print_table(rows);
  co_return 0;
}

Task<int> sandbox_get(ClientOptions client, SandboxCommandOptions options, Format format) {
  ApiClient api{client};
  const json::value found = co_await fetch_sandbox(api, options.sandbox);
  if (format == Format::json) {
    print(to_text(found));
    co_return 0;
  }
  std::vector<Row> rows;
  for (const char* key : {"id", "name", "forked_from", "state", "failure_message", "runtime",
                          "template", "template_digest", "resources", "metadata", "created_at",
                          "expires_at", "idle_timeout", "idle_action", "max_lifetime",
                          "suspended_retention", "periodic_snapshots", "volume_mounts"}) {
    if (found.as_object().contains(key) && !found.at(key).is_null())
      rows.push_back({key, cell(found, key)});
  }
  for (const json::value& problem : problems_of(found))
    rows.push_back(
        {"condition", cell(problem, problem.at("message").is_null() ? "reason" : "message")});
  print_table(rows);
  co_return 0;
}

Task<int> sandbox_delete(ClientOptions client, SandboxCommandOptions options, Format /*format*/) {
  if (options.sandboxes.empty() == options.where.empty())
    throw Error(Code::invalid_argument,
                "name the sandboxes to delete, or choose them with --where");
  ApiClient api{client};
  if (options.where.empty())
    co_return co_await apply_to_each(api, std::move(options.sandboxes), "DELETE", "");
  for (;;) {
    ApiClient::Request request{"DELETE", "/sandboxes?" + filter_query(options.where).substr(1)};
    const json::value batch = co_await api.call(std::move(request));
    if (batch.at("data").as_array().empty()) co_return 0;
    for (const json::value& accepted : batch.at("data").as_array()) {
      co_await api.wait_for_operation(accepted);
      print(text_at(accepted, "sandbox_id"));
    }
  }
}

Task<int> sandbox_act(std::string verb, ClientOptions client, SandboxCommandOptions options,
                      Format /*format*/) {
  ApiClient api{client};
  co_return co_await apply_to_each(api, std::move(options.sandboxes), "POST", ':' + verb);
}

Task<int> sandbox_fork(ClientOptions client, SandboxCommandOptions options, Format /*format*/) {
  ApiClient api{client};
  const json::object body{{"count", options.fork_count}};
  const json::value result =
      co_await api.run_operation("POST", sandbox_path(options.sandbox) + ":fork", body);
  int exit_code = 0;
  for (const json::value& child : result.at("results").as_array()) {
    print(text_at(child, "sandbox_id"));
    if (child.at("error").is_null()) continue;
    print_diagnostic(text_at(child, "sandbox_id"), " failed: ", cell(child, "error"));
    exit_code = 1;
  }
  co_return exit_code;
}

Task<int> sandbox_update(ClientOptions client, SandboxCommandOptions options, Format /*format*/) {
  ApiClient api{client};
  json::object body{{"resources", to_json(Resources{options.spec.vcpu, options.spec.memory_mib})}};
  if (!options.spec.metadata.empty())
    body["metadata"] = parse_assignments(options.spec.metadata, "--metadata");
  if (const json::value policy = co_await network_policy(api, options.spec); !policy.is_null())
    body["network_policy"] = {{"mode", "set"}, {"policy", policy}};
  co_await api.run_operation("PATCH", sandbox_path(options.sandbox), body);
  co_return 0;
}

Task<int> sandbox_set_timeout(ClientOptions client, SandboxCommandOptions options,
                              Format /*format*/) {
  ApiClient api{client};
  ApiClient::Request request{"POST", sandbox_path(options.sandbox) + ":set_timeout",
                             json::object{{"timeout", options.timeout}}};
  co_await api.call(std::move(request));
  co_return 0;
}

Task<int> sandbox_load_image(ClientOptions client, SandboxCommandOptions options,
                             Format /*format*/) {
  ApiClient api{client};
  const SandboxOptions& spec = options.spec;
  json::object body{{"template", spec.template_ref}};
  if (!spec.image.empty()) body["template"] = co_await template_for_image(api, spec.image);
  if (!options.image_name.empty()) body["name"] = options.image_name;
  ApiClient::Request request{.method = "POST",
                             .path = sandbox_path(options.sandbox) + "/images:load",
                             .body = std::move(body),
                             .answer_timeout = 3h};
  print(text_at(co_await api.call(std::move(request)), "name"));
  co_return 0;
}

// Adds the commands that only change the state of sandboxes. Each name is also the API's verb.
void add_state_changes(const ClientCommands<SandboxCommandOptions>& commands) {
  for (const auto& [verb, help] : std::initializer_list<std::pair<const char*, const char*>>{
           {"pause", "Freeze sandboxes, which keep their memory"},
           {"resume", "Let paused sandboxes run"},
           {"suspend", "Save sandboxes, and free their memory"},
           {"restore", "Let suspended sandboxes run"},
           {"wake", "Resume or restore sandboxes, as each needs"},
           {"stop", "End the processes of sandboxes, and keep their files"},
           {"kill", "Stop sandboxes without letting them write out their files"},
           {"start", "Boot stopped or failed sandboxes on their files"}}) {
    commands.add(verb, help, std::bind_front(sandbox_act, verb))
        .add_option("sandboxes", commands.options().sandboxes, "Their names or ids")
        ->required();
  }
}

}  // namespace

void add_sandbox_commands(CommandTree& tree) {
  const ClientCommands<SandboxCommandOptions> commands{
      tree, tree.add_group("sandbox", "Create, list, suspend, wake, fork and delete sandboxes")};
  SandboxCommandOptions& options = commands.options();
  SandboxOptions& spec = options.spec;

  CLI::App& create = commands.add("create", "Create a sandbox, and print its id", sandbox_create);
  add_sandbox_settings(create, spec);
  setting(create, "--name", spec.name, "A name to know it by");
  add_variables(create, spec.env);
  repeatable_setting(create, "--metadata", spec.metadata, "KEY=VALUE, to find it by");
  setting(create, "--from-checkpoint", spec.from_checkpoint,
          "A snapshot's id, in place of a template");
  add_idle_settings(create, spec);
  setting(create, "--idle-action", spec.idle_action, "What happens then: suspend or delete");
  setting(create, "--max-lifetime", spec.max_lifetime, "When it is deleted, whatever it does");
  tree.add_json(create);

  CLI::App& list = commands.add("list", "List sandboxes, newest first", sandbox_list);
  repeatable_setting(list, "--where", options.where, "Only those with this metadata: KEY=VALUE");
  tree.add_json(list);

  tree.add_json(commands.add_for_sandbox("get", "Show a sandbox", sandbox_get));

  CLI::App& remove = commands.add("delete", "Delete sandboxes", sandbox_delete);
  remove.add_option("sandboxes", options.sandboxes, "Their names or ids");
  // This --where ignores SPACE_WHERE: a variable that was set for a listing must not choose what
  // gets deleted.
  remove.add_option("--where", options.where, "All with this metadata: KEY=VALUE; may be repeated")
      ->allow_extra_args(false);

  add_state_changes(commands);

  CLI::App& fork = commands.add_for_sandbox(
      "fork", "Copy a running sandbox, and print the copies' ids", sandbox_fork);
  setting(fork, "--count", options.fork_count, "How many, up to 100");

  CLI::App& update = commands.add_for_sandbox("update", "Change a sandbox", sandbox_update);
  add_network_settings(update, spec);
  repeatable_setting(update, "--metadata", spec.metadata, "KEY=VALUE, in place of all that it has");
  setting(update, "--vcpu", spec.vcpu, "Its CPU quota, until it next starts or is restored");
  setting(update, "--memory-mib", spec.memory_mib, "Its memory, from its next start");
  ignore_env_and_config(update);

  CLI::App& set_timeout = commands.add_for_sandbox(
      "set-timeout", "Restart a sandbox's idle clock, with a new limit", sandbox_set_timeout);
  set_timeout.add_option("timeout", options.timeout, "Such as 10m")->required();

  CLI::App& load = commands.add_for_sandbox(
      "load-image", "Load a template into a sandbox's Docker, and print its name there",
      sandbox_load_image);
  CLI::App& source = *load.add_option_group("What to load")->require_option(1);
  source.add_option("--template", spec.template_ref, "A template");
  source.add_option("--image", spec.image, "An image, which the server imports on first use");
  load.add_option("--name", options.image_name, "Its name in Docker, if not its own");

  tree.add_examples(R"(
space sandbox create --name dev --allow pip,github --memory-mib 2048
space sandbox create --metadata job=42 --idle-timeout 10m --idle-action delete
space sandbox list --where job=42
space sandbox get dev --json
space sandbox suspend dev
space sandbox wake dev
space sandbox fork dev --count 3
space sandbox update dev --allow pip,npm
space sandbox set-timeout dev 30m
space sandbox load-image dev --image postgres:17
space sandbox delete --where job=42
)");
}

}  // namespace space::cli
