// `space events` and `space webhook`: what happens to the organisation's sandboxes and builds.
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/table.hpp"
#include "http/sse.hpp"

namespace space::cli {
namespace {

struct EventOptions {
  std::optional<int64_t> after;
  std::vector<std::string> types;
  std::string webhook;  // Its id or name, or for `create` its URL.
  std::string name;
};

void print_event(const json::value& event, Format format) {
  if (format == Format::json) return print(to_text(event));
  Row words{cell(event, "sequence"), cell(event, "timestamp"), cell(event, "type")};
  const json::value& data = event.at("data");
  for (const char* key : {"sandbox_id", "name", "template_name", "action", "cause", "message"}) {
    if (data.as_object().contains(key) && !data.at(key).is_null()) words.push_back(cell(data, key));
  }
  print(join(words, "  "));
}

Task<> read_events(http::Client& stream, std::optional<int64_t>& after, Format format) {
  http::EventParser parser;
  for (std::string_view piece; !(piece = co_await stream.reader().read_some()).empty();) {
    for (const http::Event& event : parser.feed(piece)) {
      const json::value document = parse_json(event.data, "an event");
      if (event.name == "stream.error") throw Error(Code::forbidden, text_at(document, "message"));
      if (event.name == "stream.gap")
        print_diagnostic(cell(document, "missed"), " events have expired");
      if (!event.name.starts_with("stream.")) print_event(document, format);
      after = parse_number<int64_t>(event.id);
    }
  }
}

Task<int> stream_events(ClientOptions client, EventOptions options, Format format) {
  ApiClient api{client};
  for (;; co_await sleep_for(250ms)) {
    ApiClient::Request request{"GET",
                               "/events?types=" + http::percent_encode(join(options.types, ","))};
    if (options.after) request.path += cat("&after=", *options.after);
    request.headers.add("accept", "text/event-stream");
    const auto stream = co_await api.open(std::move(request));
    try {
      co_await read_events(*stream, options.after, format);
    } catch (const Error& error) {
      if (error.code() != Code::unavailable || error.system_errno() == EPIPE) throw;
    }
  }
}

Task<std::string> webhook_path(ApiClient& api, std::string wanted) {
  const json::array webhooks = co_await api.list("/webhooks");
  co_return "/webhooks/" + text_at(find_by_name_or_id(webhooks, wanted, "webhook", {"name"}), "id");
}

Task<int> webhook_create(ClientOptions client, EventOptions options, Format format) {
  ApiClient api{client};
  const json::object body{
      {"url", options.webhook}, {"name", options.name}, {"types", to_json(options.types)}};
  ApiClient::Request request{"POST", "/webhooks", body};
  const json::value webhook = co_await api.call(std::move(request));
  co_return print_result(webhook, format, {{"ID", "id"}, {"SECRET", "secret"}});
}

Task<int> webhook_list(ClientOptions client, EventOptions /*options*/, Format format) {
  ApiClient api{client};
  const json::array webhooks = co_await api.list("/webhooks");
  co_return print_result(
      webhooks, format,
      {{"ID", "id"}, {"NAME", "name"}, {"ENABLED", "enabled"}, {"TYPES", "types"}, {"URL", "url"}});
}

Task<int> webhook_deliveries(ClientOptions client, EventOptions options, Format format) {
  ApiClient api{client};
  const std::string path = co_await webhook_path(api, options.webhook);
  ApiClient::Request request{"GET", path + "/deliveries"};
  const json::value page = co_await api.call(std::move(request));
  co_return print_result(page.at("data"), format,
                         {{"EVENT", "sequence"},
                          {"TYPE", "event_type"},
                          {"STATE", "state"},
                          {"ATTEMPTS", "attempts"},
                          {"NEXT", "next_attempt_at"},
                          {"STATUS", "last_status"},
                          {"ERROR", "last_error"}});
}

Task<int> webhook_delete(ClientOptions client, EventOptions options, Format /*format*/) {
  ApiClient api{client};
  ApiClient::Request request{"DELETE"};
  request.path = co_await webhook_path(api, options.webhook);
  co_await api.call(std::move(request));
  co_return 0;
}

void add_types(CLI::App& command, EventOptions& options) {
  command.add_option("--types", options.types, "Only these types of event, separated by commas")
      ->delimiter(',')
      ->allow_extra_args(false);
}

}  // namespace

void add_event_commands(CommandTree& tree) {
  const ClientCommands<EventOptions> top{tree};
  CLI::App& events =
      top.add_with_json("events", "Print the organisation's events as they happen", stream_events);
  events.add_option("--after", top.options().after, "Begin after this event's number; 0 for all");
  add_types(events, top.options());
  tree.add_examples("space events --after 0 --types sandbox.failed,sandbox.deleted");

  const ClientCommands<EventOptions> commands{
      tree, tree.add_group("webhook", "Have events posted to a URL")};
  EventOptions& options = commands.options();
  const auto add_webhook_argument = [&options](CLI::App& command) {
    command.add_option("webhook", options.webhook, "Its name or id")->required();
  };
  CLI::App& create =
      commands.add_with_json("create", "Add a webhook, and print its secret", webhook_create);
  create.add_option("url", options.webhook, "Where to post")->required();
  create.add_option("--name", options.name, "A name to know it by");
  add_types(create, options);
  commands.add_with_json("list", "List webhooks", webhook_list);
  add_webhook_argument(
      commands.add_with_json("deliveries", "List its newest deliveries", webhook_deliveries));
  add_webhook_argument(commands.add("delete", "Delete a webhook", webhook_delete));
  tree.add_examples(R"(
space webhook create https://example.com/hooks --name endings --types sandbox.deleted
space webhook deliveries endings
)");
}

}  // namespace space::cli
