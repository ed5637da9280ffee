#include <sys/stat.h>

#include "api/native/routes.hpp"
#include "api/request.hpp"
#include "api/transfers.hpp"
#include "base/crypto.hpp"
#include "base/field.hpp"

namespace space::api::native {
namespace {

using protocol::UserPath;

constexpr int64_t kMaxInlineBytes = 16 * kMiB;
constexpr size_t kMaxBatchBytes = 3 * kMiB;
// How much larger than the file data a JSON body may be. It allows for base64, JSON escapes and the
// other fields.
constexpr size_t kJsonOverheadFactor = 2;

UserPath checked_place(std::string user, std::string path, const std::string& field = "path") {
  check_text("user", user, 64);
  check_guest_path(field, path);
  return {std::move(user), std::move(path)};
}

UserPath place_of(const Field& request, const Field& path) {
  return checked_place(request["user"].value_or<std::string>(""), path.as<std::string>(),
                       path.path());
}

UserPath place_in_query(const http::Exchange& exchange) {
  const auto path = exchange.query("path");
  if (!path) throw invalid_field("path", "is required, in the query");
  return checked_place(std::string{exchange.query("user").value_or("")}, std::string{*path});
}

json::value entry_view(const protocol::FileEntry& entry) {
  return json::object{{"path", entry.path},
                      {"name", entry.path.substr(entry.path.rfind('/') + 1)},
                      {"file_type", file_type_name(entry.mode)},
                      {"size_bytes", entry.size},
                      {"mode", entry.mode},
                      {"modified_at", time_view_us(entry.modified_us)},
                      {"owner_uid", entry.uid},
                      {"owner_gid", entry.gid},
                      {"symlink_target", to_json(entry.link_target)},
                      {"link_count", entry.links}};
}

// Binds the Idempotency-Key to this request, and returns a request id that is the same for every
// retry. The guest uses the id to recognise a retry and not apply it twice.
Task<std::string> bind_idempotency_key(ApiCall& call, const char* verb, json::value request) {
  control::RequestKey key = idempotency_key(call.http, cat("POST /sandboxes/{id}/files:", verb));
  key.lifetime = protocol::kRepeatWindow;
  const auto [org, sandbox] = sandbox_ref_of(call);
  return call.services.sandboxes.bind(org, std::move(key), sandbox, std::move(request));
}

// Writes a piece of an archive. The head is sent only with the first piece, so that an earlier
// failure can still become an HTTP error response.
Task<> send_archive_piece(http::Exchange& exchange, std::string_view piece) {
  if (!exchange.has_answered())
    co_await exchange.begin_stream(download_head("application/x-tar"), http::Flush::with_body);
  co_await exchange.write(piece);
}

dataplane::ByteSource request_body(ApiCall& call) {
  return [&call] { return call.http.read_some(); };
}

Task<std::string_view> read_once(std::string_view& bytes) { co_return std::exchange(bytes, {}); }

struct Write {
  protocol::WriteFile request;
  std::string bytes;
};

Write parse_write(const Field& request, const Field& entry) {
  return {{place_of(request, entry["path"]), entry["append"].value_or(false),
           request["parents"].value_or(false)},
          entry["data_base64"].bytes()};
}

Task<> write_all(ApiCall& call, const char* verb, std::vector<Write>& writes) {
  json::array fingerprint;
  for (const auto& [request, bytes] : writes) {
    fingerprint.push_back(json::array{request.place.user, request.place.path, request.append,
                                      request.make_parents, sha256_hex(bytes)});
  }
  const std::string id = co_await bind_idempotency_key(call, verb, std::move(fingerprint));
  for (size_t index = 0; Write & write : writes) {
    write.request.request_id = cat(id, '/', index++);
    std::string_view rest = write.bytes;
    co_await call.services.files.write(
        sandbox_ref_of(call), write.request, [&rest] { return read_once(rest); }, rest.size());
  }
}

Task<> stat_file(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  protocol::Stat wanted{place_of(request, request["path"]),
                        request["follow_symlink"].value_or(false)};
  const auto entry = co_await call.services.files.stat(sandbox_ref_of(call), std::move(wanted));
  co_await call.reply(200, json::object{{"entry", entry_view(entry)}});
}

std::optional<protocol::ListPage> parse_list_page(const Field& request) {
  if (!request["limit"] && !request["offset"]) return std::nullopt;
  const auto offset = request["offset"].value_or<int64_t>(0);
  const auto limit = request["limit"].as<int64_t>();
  check_range("offset", offset, 0, UINT32_MAX);
  check_range("limit", limit, 1, protocol::kMaxListed);
  return protocol::ListPage{static_cast<uint32_t>(offset), static_cast<uint32_t>(limit)};
}

Task<> list_files(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  const auto depth = request["depth"].value_or<int64_t>(1);
  check_range("depth", depth, 1, UINT32_MAX);
  protocol::List list{place_of(request, request["path"]), static_cast<uint32_t>(depth)};
  list.page = parse_list_page(request);
  if (list.page && depth > 1) throw invalid_field("limit", "needs a depth of 1");
  const auto listing = co_await call.services.files.list(sandbox_ref_of(call), std::move(list));
  json::array entries;
  for (const auto& entry : listing.entries) entries.push_back(entry_view(entry));
  co_await call.reply(200, json::object{{"entries", std::move(entries)}, {"total", listing.total}});
}

Task<> read_file(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  const auto offset = request["offset"].value_or<int64_t>(0);
  const auto length = request["length"].as<int64_t>();
  check_range("offset", offset, 0, INT64_MAX);
  check_range("length", length, 1, kMaxInlineBytes);
  protocol::ReadFile read{place_of(request, request["path"]), static_cast<uint64_t>(offset),
                          static_cast<uint64_t>(length)};
  co_await send_download(call.http, call.services.files, sandbox_ref_of(call), std::move(read));
}

Task<> write_file(ApiCall& call) {
  std::vector<Write> writes;
  {
    const json::value body = co_await read_json(call.http, kJsonOverheadFactor * kMaxInlineBytes);
    writes.push_back(parse_write(Field{body}, Field{body}));
  }
  check_count("data_base64", writes[0].bytes.size(), kMaxInlineBytes, "bytes");
  co_await write_all(call, "write", writes);
  co_await call.reply(200, json::object{{"bytes_written", writes[0].bytes.size()}});
}

Task<> write_batch(ApiCall& call) {
  const json::value body = co_await read_json(call.http, kJsonOverheadFactor * kMaxBatchBytes);
  const Field request{body};
  const std::vector<Field> entries = request["entries"].items();
  check_count("entries", entries.size(), 256, "entries");
  std::vector<Write> writes;
  size_t bytes = 0;
  for (const Field& entry : entries) {
    const Write& write = writes.emplace_back(parse_write(request, entry));
    if (write.request.append && write.request.make_parents)
      throw invalid_field("parents", "cannot go with append");
    bytes += write.bytes.size() + write.request.place.path.size();
  }
  check_count("entries", bytes, kMaxBatchBytes, "bytes");
  co_await write_all(call, "write_batch", writes);
  co_await call.reply(200, json::object{{"files_written", writes.size()}});
}

// Handles mkdir and remove, which both take a path and one flag. Both are safe to repeat, so the
// guest needs no request id.
template <class Request>
Task<> change_place(ApiCall& call, const char* verb, const char* flag_name, bool flag_default) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  const UserPath place = place_of(request, request["path"]);
  const bool flag = request[flag_name].value_or(flag_default);
  json::array fingerprint{place.user, place.path, flag};
  co_await bind_idempotency_key(call, verb, std::move(fingerprint));
  co_await call.services.files.change(sandbox_ref_of(call), Request{place, flag});
  co_await reply_ok(call);
}

Task<> rename_file(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  protocol::Rename rename{place_of(request, request["old_path"]),
                          place_of(request, request["new_path"]).path};
  json::array fingerprint{rename.place.user, rename.place.path, rename.new_path};
  rename.request_id = co_await bind_idempotency_key(call, "rename", std::move(fingerprint));
  co_await call.services.files.change(sandbox_ref_of(call), std::move(rename));
  co_await reply_ok(call);
}

Task<> download(ApiCall& call) {
  return send_download(call.http, call.services.files, sandbox_ref_of(call),
                       {place_in_query(call.http)});
}

Task<> upload(ApiCall& call) {
  protocol::WriteFile request{.place = place_in_query(call.http),
                              .make_parents = call.http.query("parents") == "true"};
  if (const auto octal = call.http.query("mode")) {
    if (octal->size() != 3 || octal->find_first_not_of("01234567") != std::string_view::npos) {
      throw invalid_field("mode", "must be three octal digits, such as 644");
    }
    request.mode = std::stoi(std::string{*octal}, nullptr, 8);
  }
  const auto written = co_await call.services.files.write(
      sandbox_ref_of(call), std::move(request), request_body(call), max_upload_bytes(call.http));
  co_await call.reply(200, json::object{{"bytes_written", written.bytes}});
}

// A response that has begun can only break off. So a client whose download has broken makes a dry
// run, which sends nothing before its outcome is known.
Task<> try_packing(ApiCall& call) {
  co_await call.http.while_connected(call.services.files.pack(
      sandbox_ref_of(call), place_in_query(call.http), [](std::string_view) { return yield(); }));
  co_await call.http.respond({204});
}

Task<> download_folder(ApiCall& call) {
  if (query_flag(call.http, "dry_run", false)) return try_packing(call);
  return call.services.files.pack(
      sandbox_ref_of(call), place_in_query(call.http),
      [&call](std::string_view piece) { return send_archive_piece(call.http, piece); });
}

Task<> upload_folder(ApiCall& call) {
  co_await call.services.files.unpack(sandbox_ref_of(call), place_in_query(call.http),
                                      request_body(call));
  co_await reply_ok(call);
}

}  // namespace

const char* file_type_name(uint32_t mode) {
  if (S_ISREG(mode)) return "file";
  if (S_ISDIR(mode)) return "directory";
  return S_ISLNK(mode) ? "symlink" : "other";
}

void add_file_routes(Routes& routes) {
  const std::string files = "/sandboxes/{sandbox}/files";
  routes.add("POST", files + ":stat", stat_file,
             {"statFile", "Describe a file", "StatFile", 200, "FileStat"});
  routes.add("POST", files + ":list", list_files,
             {"listFiles", "List a folder", "ListFiles", 200, "FileList"});
  routes.add(
      "POST", files + ":read", read_file,
      {"readFile", "Read up to 16 MiB of a file", "ReadFile", 200, "application/octet-stream"});
  routes.add(
      "POST", files + ":write", write_file,
      {"writeFile", "Write up to 16 MiB to a file", "Idempotency-Key WriteFile", 200, "Written"});
  routes.add("POST", files + ":write_batch", write_batch,
             {"writeFiles", "Write up to 256 files, of 3 MiB together",
              "Idempotency-Key WriteFiles", 200, "FilesWritten"});
  routes.add("POST", files + ":mkdir",
             [](ApiCall& call) {
               return change_place<protocol::MakeFolder>(call, "mkdir", "parents", true);
             },
             {"makeDirectory", "Make a folder", "Idempotency-Key MakeDirectory", 200, "Ok"});
  routes.add("POST", files + ":remove",
             [](ApiCall& call) {
               return change_place<protocol::Remove>(call, "remove", "recursive", false);
             },
             {"removeFile", "Remove a file or a folder", "Idempotency-Key RemoveFile", 200, "Ok"});
  routes.add("POST", files + ":rename", rename_file,
             {"renameFile", "Rename a file or a folder", "Idempotency-Key RenameFile", 200, "Ok"});
  routes.add("GET", files + "/content", download,
             {"downloadFile", "Download a file of any size", "path user", 200,
              "application/octet-stream"});
  routes.add("PUT", files + "/content", upload,
             {"uploadFile", "Upload a file of any size",
              "path user parents mode application/octet-stream", 200, "Written"});
  routes.add("GET", files + "/archive", download_folder,
             {"downloadFolder", "Download a folder, as a tar archive", "folder user dry_run", 200,
              "application/x-tar", Tier::incubating, "The dry run found no fault"});
  routes.add("PUT", files + "/archive", upload_folder,
             {"uploadFolder", "Unpack a tar archive into a folder", "folder user application/x-tar",
              200, "Ok"});
}

}  // namespace space::api::native
