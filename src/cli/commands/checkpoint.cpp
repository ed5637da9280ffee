// `space checkpoint`: save a sandbox's state, compare with it, and roll back to it.
#include "cli/client/checkpoints.hpp"
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct CheckpointOptions {
  std::string sandbox;
  // The name or id of an existing checkpoint, or for `create` the name of the new one.
  std::string checkpoint;
  std::string retention;
  std::string folder;
  bool as_patch = false;
  bool stay_suspended = false;
  std::string interval;
  std::optional<int64_t> keep;
};

Task<std::string> path_of_checkpoint(ApiClient& api, std::string sandbox, std::string wanted) {
  const std::string id = co_await find_checkpoint(api, sandbox, std::move(wanted));
  co_return cat(sandbox_path(sandbox), "/snapshots/", id);
}

Task<int> checkpoint_create(ClientOptions client, CheckpointOptions options, Format /*format*/) {
  ApiClient api{client};
  json::object body;
  if (!options.checkpoint.empty()) body["name"] = options.checkpoint;
  if (!options.retention.empty()) body["retention"] = options.retention;
  const json::value result =
      co_await api.run_operation("POST", sandbox_path(options.sandbox) + ":checkpoint", body);
  print(text_at(result.at("controller_response"), "snapshot_id"));
  co_return 0;
}

Task<int> checkpoint_list(ClientOptions client, CheckpointOptions options, Format format) {
  ApiClient api{client};
  const json::array snapshots = co_await api.list(sandbox_path(options.sandbox) + "/snapshots");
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

Task<int> print_patch(ApiClient& api, const CheckpointOptions& options) {
  const std::string patch =
      co_await fetch_patch(api, options.sandbox, options.checkpoint, options.folder);
  // The lines are a guest's, and must not control a terminal.
  write_all(STDOUT_FILENO, ::isatty(STDOUT_FILENO) != 0 ? strip_control_codes(patch) : patch);
  co_return 0;
}

Task<int> checkpoint_diff(ClientOptions client, CheckpointOptions options, Format format) {
  if (options.as_patch && format == Format::json)
    throw Error(Code::invalid_argument, "a patch is not JSON: leave out --json or --patch");
  ApiClient api{client};
  if (options.as_patch) co_return co_await print_patch(api, options);
  if (options.folder.empty()) options.folder = "/";
  const std::string path = co_await path_of_checkpoint(api, options.sandbox, options.checkpoint);
  ApiClient::Request request{"GET",
                             cat(path, "/changes?path=", http::percent_encode(options.folder))};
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
    print_diagnostic(more, " more are not shown: name a folder to narrow the list");
  co_return 0;
}

Task<int> checkpoint_rollback(ClientOptions client, CheckpointOptions options, Format /*format*/) {
  ApiClient api{client};
  const std::string id = co_await find_checkpoint(api, options.sandbox, options.checkpoint);
  const json::object body{{"snapshot_name", id}, {"auto_restart", !options.stay_suspended}};
  co_await api.run_operation("POST", sandbox_path(options.sandbox) + ":rollback", body);
  co_return 0;
}

Task<int> checkpoint_delete(ClientOptions client, CheckpointOptions options, Format /*format*/) {
  ApiClient api{client};
  ApiClient::Request request{"DELETE"};
  request.path = co_await path_of_checkpoint(api, options.sandbox, options.checkpoint);
  co_await api.call(std::move(request));
  co_return 0;
}

Task<int> checkpoint_schedule(ClientOptions client, CheckpointOptions options, Format /*format*/) {
  ApiClient api{client};
  const json::object body{{"interval", options.interval}, {"keep", to_json(options.keep)}};
  const char* action =
      to_lower(options.interval) == "off" ? ":disable_snapshots" : ":enable_snapshots";
  co_await api.run_operation("POST", sandbox_path(options.sandbox) + action, body);
  co_return 0;
}

}  // namespace

void add_checkpoint_commands(CommandTree& tree) {
  const ClientCommands<CheckpointOptions> commands{
      tree, tree.add_group("checkpoint",
                           "Take checkpoints of a sandbox, review what has changed, and go back")};
  CheckpointOptions& options = commands.options();
  const auto add_checkpoint_argument = [&options](CLI::App& command) {
    command.add_option("checkpoint", options.checkpoint, "Its name or id")->required();
  };

  CLI::App& create =
      commands.add_for_sandbox("create", "Take a checkpoint, and print its id", checkpoint_create);
  create.add_option("name", options.checkpoint, "A name to know it by");
  setting(create, "--retention", options.retention, "When to delete it, such as 7d");

  tree.add_json(commands.add_for_sandbox("list", "List a sandbox's snapshots, newest first",
                                         checkpoint_list));

  CLI::App& diff = commands.add_for_sandbox(
      "diff", "List the files that have changed since a checkpoint", checkpoint_diff);
  add_checkpoint_argument(diff);
  diff.add_option("folder", options.folder, "Only beneath this folder");
  diff.add_flag("--patch", options.as_patch,
                "Print a patch for git apply, by default of the working folder");
  tree.add_json(diff);

  CLI::App& rollback = commands.add_for_sandbox(
      "rollback", "Go back to a checkpoint, and give up all that came after", checkpoint_rollback);
  add_checkpoint_argument(rollback);
  switch_setting(rollback, "--stay-suspended", options.stay_suspended, "Do not wake it afterwards");

  add_checkpoint_argument(
      commands.add_for_sandbox("delete", "Delete a checkpoint", checkpoint_delete));

  CLI::App& schedule =
      commands.add_for_sandbox("schedule", "Take checkpoints periodically", checkpoint_schedule);
  schedule.add_option("interval", options.interval, "Such as 15m, or off")->required();
  setting(schedule, "--keep", options.keep, "How many of the newest to keep");

  tree.add_examples(R"(
space checkpoint create dev before-upgrade
space checkpoint diff dev before-upgrade /home
space checkpoint diff dev before-upgrade project --patch | git apply
space checkpoint rollback dev before-upgrade
space checkpoint schedule dev 15m --keep 4
)");
}

}  // namespace space::cli
