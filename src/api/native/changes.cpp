// The routes that turn file change tracking on and off, and list the files that have changed.
#include "api/native/routes.hpp"
#include "api/request.hpp"
#include "base/field.hpp"

namespace space::api::native {
namespace {

using protocol::Change;

std::vector<std::string> parse_paths(const Field& field) {
  auto paths = field.value_or(std::vector<std::string>{});
  check_count(field.path(), paths.size(), 64, "entries");
  for (const std::string& path : paths) check_guest_path(field.path(), path);
  return paths;
}

json::object tracking_view(const protocol::Tracking& tracking) {
  return {{"monitoring_enabled", tracking.enabled},
          {"observed_since",
           tracking.enabled ? time_view_us(tracking.observed_since_us) : json::value()}};
}

json::value file_view(const protocol::ChangedFile& file) {
  json::array kinds;
  for (const Change change :
       {Change::created, Change::modified, Change::removed, Change::renamed, Change::chmod}) {
    if ((file.changes >> static_cast<int>(change) & 1) != 0)
      kinds.emplace_back(change_name(change));
  }
  return json::object{{"path", file.path},
                      {"root", file.root},
                      {"last_modified_at", time_view_us(file.changed_us)},
                      {"kinds", std::move(kinds)}};
}

enum class ChangeTracking : uint8_t { off, on };

Task<> set_change_tracking(ApiCall& call, ChangeTracking wanted) {
  const bool enabled = wanted == ChangeTracking::on;
  // The API requires the header, but the key is not stored: a repeated request simply runs again.
  idempotency_key(call.http, {});
  const json::value body = co_await read_optional_json(call.http);
  const Field request{body};
  if (enabled && !request["enabled"].value_or(true))
    throw invalid_field("enabled", "must be true: use files:changes_disable");
  protocol::TrackChanges settings{
      enabled, request["user"].value_or<std::string>(""), parse_paths(request["roots"]),
      parse_paths(request["include_globs"]), parse_paths(request["exclude_globs"])};
  check_text("user", settings.user, 64);
  if (request["use_default_excludes"].value_or(true)) {
    settings.exclude_globs.insert(settings.exclude_globs.end(),
                                  {".git", "node_modules", "__pycache__", ".cache", ".venv"});
  }
  const auto tracking =
      co_await call.services.files.track_changes(sandbox_ref_of(call), std::move(settings));
  co_await call.reply(200, tracking_view(tracking));
}

protocol::ListChanges parse_window(const Field& request) {
  const Field window = request["window_seconds"];
  const Field since = request["since"];
  const Field cursor = request["cursor"];
  if (int{bool{window}} + int{bool{since}} + int{bool{cursor}} > 1) {
    throw Error(Code::invalid_argument, "give only one of window_seconds, since and cursor");
  }
  std::optional<Time> start = Time{};
  if (window) {
    check_range("window_seconds", window.as<int64_t>(), 1, INT32_MAX);
    start = now() - std::chrono::seconds{window.as<int64_t>()};
  }
  if (since) start = parse_time(since.as<std::string>());
  if (!start)
    throw invalid_field("since", "must be an RFC 3339 time, such as 2026-01-31T12:00:00Z");
  const auto mark = parse_number<int64_t>(cursor.value_or<std::string>("0"));
  if (!mark) throw invalid_field("cursor", "is not one that files:modified gave");
  return {start->time_since_epoch().count(), *mark};
}

Task<> list_modified(ApiCall& call) {
  const json::value body = co_await read_optional_json(call.http);
  const auto changes =
      co_await call.services.files.list_changes(sandbox_ref_of(call), parse_window(Field{body}));
  const protocol::Tracking& tracking = changes.tracking;
  json::array files;
  for (const protocol::ChangedFile& file : changes.files) files.push_back(file_view(file));
  json::object view = tracking_view(tracking);
  view.insert({{"retained_since",
                tracking.enabled ? time_view_us(tracking.retained_since_us) : json::value()},
               {"cursor", cat(tracking.mark)},
               {"overflowed", tracking.overflowed}});
  view["files"] = std::move(files);
  co_await call.reply(200, view);
}

}  // namespace

const char* change_name(Change change) {
  constexpr std::array kNames{"created", "modified", "removed", "renamed", "chmod"};
  const auto index = static_cast<size_t>(change);
  return index < kNames.size() ? kNames.at(index) : "unknown";
}

void add_change_routes(Routes& routes) {
  routes.add("POST", "/sandboxes/{sandbox}/files:changes_enable",
             [](ApiCall& call) { return set_change_tracking(call, ChangeTracking::on); },
             {"enableFileChanges", "Begin to note which files change",
              "Idempotency-Key TrackChanges?", 200, "Tracking"});
  routes.add("POST", "/sandboxes/{sandbox}/files:changes_disable",
             [](ApiCall& call) { return set_change_tracking(call, ChangeTracking::off); },
             {"disableFileChanges", "Stop noting them", "Idempotency-Key", 200, "Tracking"});
  routes.add("POST", "/sandboxes/{sandbox}/files:modified", list_modified,
             {"listModifiedFiles", "List the changes that have been noted", "ListModified?", 200,
              "ModifiedFiles"});
}

}  // namespace space::api::native
