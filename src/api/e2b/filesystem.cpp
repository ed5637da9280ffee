#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "api/e2b/envd.hpp"

namespace space::api::e2b {

namespace {

using protocol::FileEntry;

std::string permissions_of(uint32_t mode) {
  std::string text = S_ISDIR(mode) ? "d" : S_ISLNK(mode) ? "L" : "-";
  for (int bit = 8; bit >= 0; --bit) text += (mode >> bit & 1) != 0 ? "xwr"[bit % 3] : '-';
  return text;
}

// Returns envd's description of a file. For a symlink, the type and mode are those of its target.
// A symlink that leads nowhere has a type of its own, and itself as its target.
json::value entry_info_view(const FileEntry& entry) {
  json::object view{{"name", entry.path.substr(entry.path.rfind('/') + 1)},
                    {"path", entry.path},
                    {"size", cat(entry.size)},
                    {"mode", entry.real_mode & 0777},
                    {"permissions", permissions_of(entry.mode)},
                    {"owner", entry.owner},
                    {"group", entry.group},
                    {"modifiedTime", time_view(Time{Duration{entry.modified_us}})}};
  if (S_ISREG(entry.real_mode) || S_ISDIR(entry.real_mode))
    view["type"] = S_ISDIR(entry.real_mode) ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_FILE";
  const bool is_dangling = entry.link_target && entry.real_path.empty();
  if (is_dangling) view["type"] = "FILE_TYPE_SYMLINK";
  if (entry.link_target)
    view.insert(
        {{"isSymlink", true}, {"symlinkTarget", is_dangling ? entry.path : entry.real_path}});
  json::object metadata;
  for (const auto& [name, value] : entry.attributes) metadata[name] = value;
  if (!metadata.empty()) view["metadata"] = std::move(metadata);
  return view;
}

Task<> send_entry(ConnectRpc& rpc, protocol::UserPath place) {
  const protocol::Stat wanted{std::move(place)};
  const FileEntry entry = co_await rpc.services.files.stat(rpc.target, wanted);
  json::object answer{{"entry", entry_info_view(entry)}};
  co_await rpc.send(std::move(answer));
}

Task<> stat_path(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  co_await send_entry(rpc, rpc.place(Field{body}["path"]));
}

Task<> make_dir(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  const protocol::MakeFolder wanted{rpc.place(Field{body}["path"])};
  if (const auto there = co_await stat_if_exists(rpc.services, rpc.target, wanted.place))
    throw Error(S_ISDIR(there->real_mode) ? Code::conflict : Code::invalid_argument,
                S_ISDIR(there->real_mode) ? "directory already exists: "
                                          : "path already exists but it is not a directory: ",
                there->path);
  co_await rpc.services.files.change(rpc.target, wanted);
  co_await send_entry(rpc, wanted.place);
}

Task<> move_path(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  const protocol::Stat source{rpc.place(Field{body}["source"])};
  const protocol::UserPath destination = rpc.place(Field{body}["destination"]);
  co_await rpc.services.files.stat(rpc.target, source);
  const protocol::MakeFolder parent{place_of(rpc.user, destination.path + "/..")};
  co_await rpc.services.files.change(rpc.target, parent);
  const protocol::Rename rename{source.place, destination.path};
  co_await rpc.services.files.change(rpc.target, rename);
  co_await send_entry(rpc, destination);
}

Task<> remove_path(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  const protocol::Remove removal{rpc.place(Field{body}["path"]), true};
  co_await rpc.services.files.change(rpc.target, removal);
  co_await rpc.send(json::object{});
}

Task<> list_dir(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  const protocol::List wanted{rpc.place(Field{body}["path"]),
                              static_cast<uint32_t>(std::clamp<int64_t>(
                                  Field{body}["depth"].value_or<int64_t>(1), 1, 4096))};
  std::map<fs::path, json::value> in_order;
  const auto listing = co_await rpc.services.files.list(rpc.target, wanted);
  for (const FileEntry& entry : listing.entries) in_order[entry.path] = entry_info_view(entry);
  json::array entries;
  for (auto& [path, view] : in_order) entries.push_back(std::move(view));
  json::object answer{{"entries", std::move(entries)}};
  co_await rpc.send(std::move(answer));
}

// Parses a watch request, and resolves its folder to an absolute path.
Task<protocol::Watch> parse_watch_request(ConnectRpc& rpc, Field request) {
  const protocol::Stat wanted{rpc.place(request["path"]), true};
  const FileEntry folder = co_await rpc.services.files.stat(rpc.target, wanted);
  if (!S_ISDIR(folder.mode))
    throw Error(Code::invalid_argument, "path ", folder.path, " not a directory");
  co_return protocol::Watch{place_of(rpc.user, folder.path), request["recursive"].value_or(false)};
}

Task<json::value> change_view(ConnectRpc& rpc, const std::string& folder, protocol::FileEvent event,
                              bool with_entry) {
  constexpr std::array kTypes{"CREATE", "WRITE", "REMOVE", "RENAME", "CHMOD"};
  const size_t type = event.moved_here ? 0 : static_cast<size_t>(event.change);
  // E2B has no event type for lost events, so report a write to the watched folder itself.
  const bool is_lost = type >= kTypes.size();
  json::object view{
      {"name", is_lost ? "." : fs::path{event.path}.lexically_relative(folder).native()},
      {"type", cat("EVENT_TYPE_", kTypes.at(is_lost ? 1 : type))}};
  if (!with_entry || is_lost ||
      (!event.moved_here &&
       (event.change == protocol::Change::removed || event.change == protocol::Change::renamed)))
    co_return view;
  if (const auto entry =
          co_await stat_if_exists(rpc.services, rpc.target, place_of(rpc.user, event.path)))
    view["entry"] = entry_info_view(*entry);
  co_return view;
}

Task<> relay_changes(ConnectRpc& rpc, dataplane::FileWatcher& watch, std::string folder,
                     bool with_entry) {
  for (;;) {
    const std::optional<protocol::FileEvent> event = co_await watch.next();
    if (!event) continue;
    json::object message;
    message["filesystem"] = co_await change_view(rpc, folder, *event, with_entry);
    co_await rpc.send(std::move(message));
  }
}

Task<> watch_dir(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  const protocol::Watch request = co_await parse_watch_request(rpc, Field{body});
  dataplane::FileWatcher watch = co_await rpc.services.files.watch(rpc.target, request);
  const auto bare = [](const char* kind) {
    return json::value(json::object{{kind, json::object{}}});
  };
  co_await rpc.send(bare("start"));
  co_await rpc.stream(
      relay_changes(rpc, watch, request.place.path, Field{body}["includeEntry"].value_or(false)),
      bare("keepalive"));
}

// A watcher id starts with this letter if its events should include file details. Encoding the
// option in the id means that the server keeps no state for a watcher.
constexpr char kWithEntries = 'e';

Task<> create_watcher(ConnectRpc& rpc) {
  const json::value body = co_await rpc.request();
  protocol::Watch request = co_await parse_watch_request(rpc, Field{body});
  request.name =
      compact_id(Field{body}["includeEntry"].value_or(false) ? kWithEntries : 'w', new_uuid());
  co_await rpc.services.files.change(rpc.target, request);
  json::object answer{{"watcherId", request.name}};
  co_await rpc.send(std::move(answer));
}

enum class AfterPoll : uint8_t { keep_watcher, remove_watcher };

Task<> poll_watcher(ConnectRpc& rpc, AfterPoll after) {
  const bool is_last = after == AfterPoll::remove_watcher;
  const json::value body = co_await rpc.request();
  const protocol::PollWatch request{Field{body}["watcherId"].as<std::string>().substr(0, 64),
                                    is_last};
  const Phrases phrases{{ESRCH, cat("watcher with id ", request.name, " not found")}};
  const auto polled = co_await with_phrases(rpc.services.files.poll(rpc.target, request), phrases);
  if (is_last) co_return co_await rpc.send(json::object{});
  json::array events;
  for (const protocol::FileEvent& event : polled.second)
    events.push_back(
        co_await change_view(rpc, polled.first, event, request.name.starts_with(kWithEntries)));
  json::object answer{{"events", std::move(events)}};
  co_await rpc.send(std::move(answer));
}

Methods::mapped_type worded(Methods::mapped_type method, Phrases phrases) {
  return [=](ConnectRpc& rpc) { return with_phrases(method(rpc), phrases); };
}

}  // namespace

const Methods& filesystem_methods() {
  static const Methods kMethods{
      {"Stat", worded(stat_path, {{ENOENT, "file not found"}})},
      {"MakeDir", make_dir},
      {"Move", worded(move_path, {{ENOENT, "source file not found"}})},
      {"Remove", remove_path},
      {"ListDir", worded(list_dir, {{ENOENT, "path not found"},
                                    {ENOTDIR, "path is not a directory"},
                                    {ELOOP, "cyclic symlink"}})},
      {"WatchDir", worded(watch_dir, {{ENOENT, "path not found"}})},
      {"CreateWatcher", worded(create_watcher, {{ENOENT, "path not found"}})},
      {"GetWatcherEvents",
       [](ConnectRpc& rpc) { return poll_watcher(rpc, AfterPoll::keep_watcher); }},
      {"RemoveWatcher",
       [](ConnectRpc& rpc) { return poll_watcher(rpc, AfterPoll::remove_watcher); }}};
  return kMethods;
}

}  // namespace space::api::e2b
