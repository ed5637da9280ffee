#include "cli/client/api_client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/client/network_policy.hpp"
#include "cli/client/lookup.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

Task<json::value> fetch_sandbox(ApiClient& api, std::string_view id) {
  return api.call({"GET", sandbox_path(id)});
}

std::string filter_query(const std::vector<std::string>& where) {
  std::string query;
  for (const auto& item : variables_from(where, "--where"))
    query += cat("&metadata.", http::percent_encode(item.key()), '=',
                 http::percent_encode(item.value().get_string()));
  return query;
}

// The conditions that say more than the sandbox's state does.
std::vector<json::value> troubles_of(const json::value& sandbox) {
  std::vector<json::value> troubles;
  for (const json::value& condition : sandbox.at("conditions").as_array()) {
    if (condition.at("status") == "false" && condition.at("reason") != sandbox.at("state"))
      troubles.push_back(condition);
  }
  return troubles;
}

// One that fails does not keep the others from their turn.
Task<int> for_each(ApiClient& api, std::vector<std::string> sandboxes, std::string method,
                   std::string suffix) {
  int exit_code = 0;
  for (const std::string& wanted : sandboxes) {
    try {
      const std::string id = co_await find_sandbox(api, wanted);
      co_await api.operate(method, sandbox_path(id) + suffix);
    } catch (const Error& error) {
      complain(error.what());
      exit_code = 1;
    }
  }
  co_return exit_code;
}

}  // namespace

Task<int> sandbox_create(ClientOptions client, SandboxOptions options, Format format) {
  ApiClient api{client};
  const json::object body = co_await sandbox_body(api, options);
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  ApiClient::Request create{"POST", "/sandboxes", body};
  const json::value accepted = co_await api.call(std::move(create));
  const std::string id = text_at(accepted, "sandbox_id");
  // No one would know the id of a sandbox that was left behind here.
  co_await on_failure(interruptible(signals, api.complete(accepted)), delete_sandbox(api, id));
  if (format == Format::json) {
    print(to_text(co_await fetch_sandbox(api, id)));
  } else {
    print(id);
  }
  co_return 0;
}

Task<int> sandbox_list(ClientOptions client, std::vector<std::string> where, Format format) {
  ApiClient api{client};
  const json::array sandboxes = co_await api.list("/sandboxes", filter_query(where));
  if (format == Format::json) {
    print(to_text(sandboxes));
    co_return 0;
  }
  std::vector<Row> rows{{"ID", "STATE", "TEMPLATE", "CREATED", "NAME"}};
  for (const json::value& sandbox : sandboxes) {
    std::string state = cell(sandbox, "state");
    for (const json::value& trouble : troubles_of(sandbox)) state += ',' + cell(trouble, "reason");
    rows.push_back({cell(sandbox, "id"), state, cell(sandbox, "template"),
                    cell(sandbox, "created_at"), cell(sandbox, "name")});
  }
  print_table(rows);
  co_return 0;
}

Task<int> sandbox_get(ClientOptions client, std::string sandbox, Format format) {
  ApiClient api{client};
  const json::value found = co_await fetch_sandbox(api, sandbox);
  if (format == Format::json) {
    print(to_text(found));
    co_return 0;
  }
  std::vector<Row> rows;
  for (const char* key :
       {"id", "name", "state", "failure_message", "runtime", "template", "template_digest",
        "resources", "metadata", "created_at", "expires_at", "idle_timeout", "idle_action",
        "max_lifetime", "suspended_retention", "periodic_snapshots", "volume_mounts"}) {
    if (found.as_object().contains(key) && !found.at(key).is_null())
      rows.push_back({key, cell(found, key)});
  }
  for (const json::value& trouble : troubles_of(found))
    rows.push_back(
        {"condition", cell(trouble, trouble.at("message").is_null() ? "reason" : "message")});
  print_table(rows);
  co_return 0;
}

Task<int> sandbox_delete(ClientOptions client, std::vector<std::string> sandboxes,
                         std::vector<std::string> where) {
  if (sandboxes.empty() == where.empty())
    throw Error(Code::invalid_argument,
                "name the sandboxes to delete, or choose them with --where");
  ApiClient api{client};
  if (where.empty()) co_return co_await for_each(api, std::move(sandboxes), "DELETE", "");
  for (;;) {
    ApiClient::Request request{"DELETE", "/sandboxes?" + filter_query(where).substr(1)};
    const json::value batch = co_await api.call(std::move(request));
    if (batch.at("data").as_array().empty()) co_return 0;
    for (const json::value& accepted : batch.at("data").as_array()) {
      co_await api.complete(accepted);
      print(text_at(accepted, "sandbox_id"));
    }
  }
}

Task<int> sandbox_act(ClientOptions client, std::vector<std::string> sandboxes, std::string verb) {
  ApiClient api{client};
  co_return co_await for_each(api, std::move(sandboxes), "POST", ':' + verb);
}

Task<int> sandbox_fork(ClientOptions client, std::string sandbox, int64_t count) {
  ApiClient api{client};
  const json::object body{{"count", count}};
  const json::value result = co_await api.operate("POST", sandbox_path(sandbox) + ":fork", body);
  int exit_code = 0;
  for (const json::value& child : result.at("results").as_array()) {
    print(text_at(child, "sandbox_id"));
    if (child.at("error").is_null()) continue;
    complain(text_at(child, "sandbox_id"), " failed: ", cell(child, "error"));
    exit_code = 1;
  }
  co_return exit_code;
}

Task<int> sandbox_update(ClientOptions client, std::string sandbox, SandboxOptions options) {
  ApiClient api{client};
  json::object body{{"resources", to_json(Resources{options.vcpu, options.memory_mib})}};
  if (!options.metadata.empty()) body["metadata"] = variables_from(options.metadata, "--metadata");
  if (const json::value policy = co_await network_policy(api, options); !policy.is_null())
    body["network_policy"] = {{"mode", "set"}, {"policy", policy}};
  co_await api.operate("PATCH", sandbox_path(sandbox), body);
  co_return 0;
}

Task<int> sandbox_set_timeout(ClientOptions client, std::string sandbox, std::string timeout) {
  ApiClient api{client};
  ApiClient::Request request{"POST", sandbox_path(sandbox) + ":set_timeout",
                             json::object{{"timeout", timeout}}};
  co_await api.call(std::move(request));
  co_return 0;
}

}  // namespace space::cli
