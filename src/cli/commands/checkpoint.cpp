#include "cli/client/api_client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/client/lookup.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

Task<std::string> find_checkpoint(ApiClient& api, std::string sandbox, std::string wanted) {
  const json::array snapshots = co_await api.list(sandbox_path(sandbox) + "/snapshots");
  co_return text_at(pick(snapshots, wanted, "checkpoint", {"label"}), "id");
}

Task<std::string> path_of_checkpoint(ApiClient& api, std::string sandbox, std::string wanted) {
  const std::string id = co_await find_checkpoint(api, sandbox, std::move(wanted));
  co_return cat(sandbox_path(sandbox), "/snapshots/", id);
}

}  // namespace

Task<int> checkpoint_create(ClientOptions client, std::string sandbox, std::string name,
                            std::string retention) {
  ApiClient api{client};
  json::object body;
  if (!name.empty()) body["name"] = name;
  if (!retention.empty()) body["retention"] = retention;
  const json::value result =
      co_await api.operate("POST", sandbox_path(sandbox) + ":checkpoint", body);
  print(text_at(result.at("controller_response"), "snapshot_id"));
  co_return 0;
}

Task<int> checkpoint_list(ClientOptions client, std::string sandbox, Format format) {
  ApiClient api{client};
  const json::array snapshots = co_await api.list(sandbox_path(sandbox) + "/snapshots");
  if (format == Format::json) {
    print(to_text(snapshots));
    co_return 0;
  }
  std::vector<Row> rows{{"ID", "KIND", "CREATED", "SIZE", "NAME"}};
  for (const json::value& snapshot : snapshots) {
    rows.push_back({cell(snapshot, "id"), cell(snapshot, "retention_tier"),
                    cell(snapshot, "created_at"),
                    cat((snapshot.at("size_bytes").as_int64() + kMiB - 1) / kMiB, " MiB"),
                    cell(snapshot, "label")});
  }
  print_table(rows);
  co_return 0;
}

Task<int> checkpoint_diff(ClientOptions client, std::string sandbox, std::string checkpoint,
                          std::string folder, Format format) {
  ApiClient api{client};
  const std::string path = co_await path_of_checkpoint(api, sandbox, checkpoint);
  ApiClient::Request request{"GET", cat(path, "/changes?path=", http::percent_encode(folder))};
  const json::value changes = co_await api.call(std::move(request));
  if (format == Format::json) {
    print(to_text(changes));
    co_return 0;
  }
  const json::array& files = changes.at("files").as_array();
  std::vector<Row> rows;
  for (const json::value& file : files)
    rows.push_back({cell(file, "kind"),
                    cell(file, "path") + (file.at("file_type") == "directory" ? "/" : "")});
  if (!rows.empty()) print_table(rows);
  if (const int64_t more = changes.at("total").as_int64() - std::ssize(files); more > 0)
    complain(more, " more are not shown: name a folder to narrow the list");
  co_return 0;
}

Task<int> checkpoint_rollback(ClientOptions client, std::string sandbox, std::string checkpoint,
                              bool wake) {
  ApiClient api{client};
  const std::string id = co_await find_checkpoint(api, sandbox, checkpoint);
  const json::object body{{"snapshot_name", id}, {"auto_restart", wake}};
  co_await api.operate("POST", sandbox_path(sandbox) + ":rollback", body);
  co_return 0;
}

Task<int> checkpoint_delete(ClientOptions client, std::string sandbox, std::string checkpoint) {
  ApiClient api{client};
  ApiClient::Request request{"DELETE"};
  request.path = co_await path_of_checkpoint(api, sandbox, checkpoint);
  co_await api.call(std::move(request));
  co_return 0;
}

Task<int> checkpoint_schedule(ClientOptions client, std::string sandbox, std::string interval,
                              std::optional<int64_t> keep) {
  ApiClient api{client};
  const json::object body{{"interval", interval}, {"keep", to_json(keep)}};
  const char* action = to_lower(interval) == "off" ? ":disable_snapshots" : ":enable_snapshots";
  co_await api.operate("POST", sandbox_path(sandbox) + action, body);
  co_return 0;
}

}  // namespace space::cli
