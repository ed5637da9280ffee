// `space recording`: what --record has kept, and --replay answers from.
#include "model/recording.hpp"

#include "base/defer.hpp"
#include "cli/client/upload.hpp"
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

struct RecordingOptions {
  std::string name;
  std::string file;
  std::vector<std::string> names;  // Those to delete.
};

std::string recording_path(const std::string& name) {
  check_recording_name("the name", name);
  return "/recordings/" + name;
}

Task<int> recording_list(ClientOptions client, RecordingOptions /*options*/, Format format) {
  ApiClient api{client};
  const json::array recordings = co_await api.list("/recordings");
  co_return print_result(recordings, format,
                         {{"NAME", "name"},
                          {"EXCHANGES", "exchanges"},
                          {"BYTES", "size_bytes"},
                          {"CREATED", "created_at"}});
}

Task<int> recording_show(ClientOptions client, RecordingOptions options, Format format) {
  ApiClient api{client};
  const json::array exchanges = co_await api.list(recording_path(options.name) + "/exchanges");
  co_return print_result(exchanges, format,
                         {{"TIME", "time"},
                          {"STATUS", "status"},
                          {"BYTES", "body_bytes"},
                          {"METHOD", "method"},
                          {"URL", "url"}});
}

Task<int> recording_export(ClientOptions client, RecordingOptions options, Format /*format*/) {
  ApiClient api{client};
  ApiClient::Request request{
      .method = "GET", .path = recording_path(options.name) + "/content", .answer_timeout = 1h};
  const auto answer = co_await api.open(std::move(request));
  // A file gets its name only when it is whole.
  const bool is_stream = options.file == "-" || fs::is_other(options.file);
  const fs::path draft = is_stream ? options.file : cat(options.file, '.', new_uuid());
  const Fd file = options.file == "-" ? Fd{} : open_file(draft, O_WRONLY | O_CREAT);
  const Defer cleanup{[&] {
    if (!is_stream) ::unlink(draft.c_str());
  }};
  for (std::string_view piece; !(piece = co_await answer->reader().read_some()).empty();)
    write_all(file ? file.get() : STDOUT_FILENO, piece);
  if (!is_stream) fs::rename(draft, options.file);
  co_return 0;
}

Task<int> recording_import(ClientOptions client, RecordingOptions options, Format /*format*/) {
  check_recording_name("the name", options.name);
  ApiClient api{client};
  const std::string upload = co_await upload_file(api, options.file);
  ApiClient::Request request{.method = "POST",
                             .path = "/recordings",
                             .body = json::object{{"name", options.name}, {"sha256", upload}},
                             .answer_timeout = 1h};
  co_await api.call(std::move(request));
  co_return 0;
}

Task<int> recording_delete(ClientOptions client, RecordingOptions options, Format /*format*/) {
  ApiClient api{client};
  for (const std::string& name : options.names) {
    ApiClient::Request request{"DELETE", recording_path(name)};
    co_await api.call(std::move(request));
  }
  co_return 0;
}

}  // namespace

void add_recording_commands(CommandTree& tree) {
  const ClientCommands<RecordingOptions> commands{
      tree, tree.add_group("recording", "Keep network traffic, to replay it offline")};
  RecordingOptions& options = commands.options();
  const auto named = [&options](CLI::App& command) -> CLI::App& {
    command.add_option("name", options.name, "The recording's name")->required();
    return command;
  };

  commands.add_with_json("list", "List recordings", recording_list);
  named(commands.add_with_json("show", "List a recording's lookups and exchanges", recording_show));
  named(commands.add("export", "Save a recording as one file", recording_export))
      .add_option("file", options.file, "The file, or - for standard output")
      ->required();
  named(commands.add("import", "Make a recording of an exported file", recording_import))
      .add_option("file", options.file, "The file")
      ->required();
  commands.add("delete", "Delete recordings that no policy names", recording_delete)
      .add_option("names", options.names, "Their names")
      ->required();

  tree.add_examples(R"(
space recording show install
space recording export install install.rec
)");
}

}  // namespace space::cli
