#include "api/native/routes.hpp"
#include "api/request.hpp"

namespace space::api::native {
namespace {

json::value recording_view(const Recording& recording) {
  int64_t bytes = 0;
  int64_t exchanges = 0;
  json::value created_at;
  for (const RecordingPart& part : recording.parts) {
    bytes += part.size_bytes;
    exchanges += part.exchanges;
    if (created_at.is_null()) created_at = time_view(part.created_at);
  }
  return json::object{{"name", recording.name},
                      {"size_bytes", bytes},
                      {"exchanges", exchanges},
                      {"created_at", created_at}};
}

Task<> list_recordings(ApiCall& call) {
  const Pager pager = call.pager("recordings");
  const auto found = co_await call.services.recordings.list(call.caller.org(), pager.position(),
                                                            pager.fetch_count());
  co_await call.http.respond(
      pager.respond(found, recording_view, [](const Recording& each) { return each.name; }));
}

Task<> get_recording(ApiCall& call) {
  const Recording found =
      co_await call.services.recordings.get(call.caller.org(), call.http.parameter("recording"));
  co_await call.reply(200, recording_view(found));
}

Task<> list_exchanges(ApiCall& call) {
  const std::string& name = call.http.parameter("recording");
  const Pager pager = call.pager("exchanges of " + name);
  const int64_t skip = parse_number<int64_t>(pager.position()).value_or(0);
  const auto found = co_await call.services.recordings.list_exchanges(
      call.caller.org(), name, skip, static_cast<int64_t>(pager.fetch_count()));
  const auto view = [](const RecordedExchange& each) -> json::value {
    return json::object{{"time", time_view(each.time)},
                        {"method", each.method},
                        {"url", each.url},
                        {"status", each.status},
                        {"body_bytes", each.body_bytes}};
  };
  co_await call.http.respond(pager.respond(found, view, [&](const RecordedExchange& each) {
    return cat(skip + (&each - found.data()) + 1);
  }));
}

Task<> send_piece(http::Exchange& exchange, std::string piece, int64_t total_bytes) {
  if (!exchange.has_answered()) {
    http::Response head{
        200, {{"content-type", "application/octet-stream"}, {"content-length", cat(total_bytes)}}};
    co_await exchange.begin_stream(std::move(head));
  }
  co_await exchange.write(piece);
}

Task<> export_recording(ApiCall& call) {
  co_await call.services.recordings.export_to(call.caller.org(), call.http.parameter("recording"),
                                              [&](std::string piece, int64_t total_bytes) {
                                                return send_piece(call.http, std::move(piece),
                                                                  total_bytes);
                                              });
}

Task<> import_recording(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  request.reject_unknown_keys({"name", "sha256"});
  const Recording made = co_await call.services.recordings.import(
      call.caller.org(), request["name"].as<std::string>(), request["sha256"].as<std::string>());
  co_await call.reply(201, recording_view(made));
}

Task<> delete_recording(ApiCall& call) {
  co_await call.services.recordings.remove(call.caller.org(), call.http.parameter("recording"));
  co_await call.http.respond({204});
}

}  // namespace

void add_recording_routes(Routes& routes) {
  const std::string one = "/recordings/{recording}";
  routes.add("GET", "/recordings", list_recordings,
             {"listRecordings", "List recordings of network traffic", "", 200, "Page<Recording>"});
  routes.add("POST", "/recordings", import_recording,
             {"importRecording", "Make a recording of an uploaded export", "ImportRecording", 201,
              "Recording"});
  routes.add("GET", one, get_recording, {"getRecording", "Get a recording", "", 200, "Recording"});
  routes.add("GET", one + "/exchanges", list_exchanges,
             {"listRecordedExchanges", "List a recording's lookups and exchanges", "", 200,
              "Page<RecordedExchange>"});
  routes.add(
      "GET", one + "/content", export_recording,
      {"exportRecording", "Download a recording as one file", "", 200, "application/octet-stream"});
  routes.add("DELETE", one, delete_recording,
             {"deleteRecording", "Delete a recording that no policy names", "", 204});
}

}  // namespace space::api::native
