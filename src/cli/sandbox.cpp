#include "cli/api_client.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"

namespace space::cli {
namespace {

using Row = std::vector<std::string>;

// A name or a failure is someone else's text, and must not drive the terminal.
std::string cell(const json::value& sandbox, std::string_view key) {
  const json::value& value = sandbox.at(key);
  if (value.is_null()) return "-";
  return value.is_string() && !has_control_characters(value.get_string()) ? text_at(sandbox, key)
                                                                          : to_text(value);
}

void print_table(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows.at(0).size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (Row row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) row[i].resize(widths[i], ' ');
    print(join(row, "  "));
  }
}

Task<json::value> fetch_sandbox(ApiClient& api, std::string_view id) {
  return api.call({"GET", sandbox_path(id)});
}

}  // namespace

Task<int> sandbox_create(ClientOptions client, SandboxOptions options, Format format) {
  ApiClient api{client};
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  ApiClient::Request create{"POST", "/sandboxes", sandbox_body(options)};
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

Task<int> sandbox_list(ClientOptions client, Format format) {
  ApiClient api{client};
  json::array sandboxes;
  for (std::string path = "/sandboxes?limit=1000"; !path.empty();) {
    ApiClient::Request request{"GET", path};
    const json::value page = co_await api.call(std::move(request));
    for (const json::value& sandbox : page.at("data").as_array()) sandboxes.push_back(sandbox);
    path = page.at("next_cursor").is_null()
               ? ""
               : "/sandboxes?limit=1000&cursor=" + text_at(page, "next_cursor");
  }
  if (format == Format::json) {
    print(to_text(sandboxes));
    co_return 0;
  }
  std::vector<Row> rows{{"ID", "STATE", "TEMPLATE", "CREATED", "NAME"}};
  for (const json::value& sandbox : sandboxes) {
    rows.push_back({cell(sandbox, "id"), cell(sandbox, "state"), cell(sandbox, "template"),
                    cell(sandbox, "created_at").substr(0, 19) + 'Z', cell(sandbox, "name")});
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
  for (const char* key : {"id", "name", "state", "failure_message", "runtime", "template",
                          "template_digest", "resources", "metadata", "created_at"}) {
    if (!found.at(key).is_null()) rows.push_back({key, cell(found, key)});
  }
  print_table(rows);
  co_return 0;
}

Task<int> sandbox_delete(ClientOptions client, std::vector<std::string> sandboxes) {
  ApiClient api{client};
  int exit_code = 0;
  for (const std::string& id : sandboxes) {
    try {
      co_await delete_sandbox(api, id);
    } catch (const Error& error) {
      complain(error.what());  // The others should still go.
      exit_code = 1;
    }
  }
  co_return exit_code;
}

}  // namespace space::cli
