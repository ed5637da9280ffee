// `space sync`: bring a folder into or out of a sandbox again.
#include "cli/sync/sync.hpp"

#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/table.hpp"
#include "cli/sync/local_folder.hpp"
#include "cli/sync/remote_folder.hpp"

namespace space::cli {
namespace {

// Exactly one of `from` and `to` has the form SANDBOX:PATH.
struct SyncOptions {
  std::string from;
  std::string to;
  std::string user;
  bool force = false;
};

// Returns the folder's absolute path, so that every way to write it leads to the same state.
Task<std::string> resolve_folder(ApiClient& api, const RemotePath& folder) {
  const json::value found = co_await folder.stat(api);
  if (text_at(found.at("entry"), "file_type") != "directory")
    throw Error(Code::invalid_argument, quote(folder.path), " is not a folder: use `space cp`");
  co_return (fs::path{text_at(found.at("entry"), "path")} / "").lexically_normal();
}

Task<> conclude_sync(const sync::State& state, const sync::SyncedFiles& loaded,
                     const sync::SyncedFiles& synced, const sync::Report& report, Format format) {
  if (synced != loaded) state.save(synced);
  json::array files;
  std::vector<Row> rows;
  for (const auto& [path, outcome] : report) {
    files.push_back(json::object{{"path", path}, {"outcome", name_of(outcome)}});
    rows.push_back({cell(files.back(), "outcome"), cell(files.back(), "path")});
  }
  if (format == Format::json) {
    print(to_text(files));
  } else if (!rows.empty()) {
    print_table(rows);
  }
  co_return;
}

int explain_leftovers(const sync::Report& report) {
  const auto count = [&](sync::Outcome outcome) {
    return std::ranges::count(report, outcome, &sync::Report::value_type::second);
  };
  const int64_t conflicts = count(sync::Outcome::conflict);
  const int64_t skipped = count(sync::Outcome::skipped);
  if (conflicts > 0)
    print_diagnostic("conflicts with changes at the destination, which are kept: ", conflicts,
                     ". --force overwrites files, but never a folder that holds any");
  if (skipped > 0)
    print_diagnostic("names with control characters or invalid UTF-8, which are skipped: ", skipped,
                     ". Rename them, or list them in a .gitignore");
  return conflicts + skipped > 0 ? 1 : 0;
}

Task<int> sync_folders(ClientOptions client, SyncOptions options, Format format) {
  const bool pulls = RemotePath::is_remote(options.from);
  if (pulls == RemotePath::is_remote(options.to))
    throw Error(Code::invalid_argument, "exactly one of the two folders must be SANDBOX:PATH");
  fs::path local = fs::weakly_canonical(fs::absolute(pulls ? options.to : options.from));
  if (!local.has_filename()) local = local.parent_path();
  if (!fs::is_directory(local) && (!pulls || fs::exists(local)))
    throw Error(Code::invalid_argument, local, " is not a folder");
  ApiClient api{client};
  RemotePath remote =
      co_await RemotePath::find(api, pulls ? options.from : options.to, options.user);
  if (remote.path.empty()) remote.path = local.filename();
  if (!pulls) {
    ApiClient::Request make{"POST", remote.sandbox + "/files:mkdir",
                            json::object{{"path", remote.path}, {"user", remote.user}}};
    co_await api.call(std::move(make));
  }
  remote.path = co_await resolve_folder(api, remote);
  make_folder(local, 0777);

  // A sandbox that has gone back in time has not undone the files that it lacks, and must not
  // remove them here. So it gets a new state.
  ApiClient::Request describe{"GET", remote.sandbox};
  const json::value sandbox = co_await api.call(std::move(describe));
  const sync::State state{
      local, cat(remote.sandbox, ':', remote.path, to_text(sandbox.at("rolled_back_at")),
                 to_text(sandbox.at("recovery")))};
  sync::LocalFolder here{local};
  sync::RemoteFolder there{client, remote, state.staging()};
  const sync::End near{here, &sync::SyncedFile::local_stamp};
  const sync::End far{there, &sync::SyncedFile::remote_stamp};
  const sync::SyncedFiles loaded = state.load();
  sync::SyncedFiles synced = loaded;
  sync::Report report;
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  Task<> carrying = sync::carry_changes(
      pulls ? far : near, pulls ? near : far,
      options.force ? sync::OnConflict::overwrite : sync::OnConflict::skip, synced, report);
  co_await finally(interruptible(signals, std::move(carrying)),
                   conclude_sync(state, loaded, synced, report, format));
  co_return explain_leftovers(report);
}

}  // namespace

void add_sync_command(CommandTree& tree) {
  const ClientCommands<SyncOptions> commands{tree};
  SyncOptions& options = commands.options();

  CLI::App& command =
      commands.add_with_json("sync", "Carry a folder's changes to or from a sandbox", sync_folders);
  command.add_option("from", options.from, "FOLDER or SANDBOX:FOLDER")->required();
  command.add_option("to", options.to, "SANDBOX:FOLDER or FOLDER")->required();
  setting(command, "--user", options.user, "Whose access to use in the sandbox");
  command.add_flag("--force", options.force, "Overwrite what has changed at the destination");

  tree.add_examples(R"(
space sync ./project dev:project
space sync dev:project ./project
)");
}

}  // namespace space::cli
