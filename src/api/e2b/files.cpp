#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "api/e2b/envd.hpp"
#include "api/transfers.hpp"
#include "http/body.hpp"

namespace space::api::e2b {

namespace {

constexpr size_t kMaxJsonFile = kMiB;

std::vector<protocol::Attribute> metadata_of(const http::Exchange& exchange) {
  constexpr std::string_view kPrefix = "x-metadata-";
  std::vector<protocol::Attribute> attributes;
  size_t bytes = 0;
  for (const auto& [name, value] : exchange.request.headers) {
    if (!name.starts_with(kPrefix)) continue;
    attributes.push_back({name.substr(kPrefix.size()), value});
    bytes += name.size() - kPrefix.size() + value.size();
  }
  check_count("X-Metadata", bytes, 4096, "bytes");
  return attributes;
}

Task<json::value> receive_file(const http::Exchange& exchange, const Services& services,
                               const dataplane::SandboxRef& target, std::string path,
                               http::Pieces source) {
  if (path.empty()) throw invalid_field("path", "is required");
  const protocol::WriteFile request{
      .place = place_of(cat(exchange.query("username").value_or("")), path),
      .make_parents = true,
      .in_place = true,
      .attributes = metadata_of(exchange)};
  const Phrases phrases{{EISDIR, "path is a directory"},
                        {ENOTDIR, "path is a file"},
                        {ENOSPC, "not enough disk space available"}};
  const auto written = co_await with_phrases(
      services.files.write(target, request, std::move(source), max_upload_bytes(exchange)),
      phrases);
  json::object view{{"name", written.path.substr(written.path.rfind('/') + 1)},
                    {"type", "file"},
                    {"path", written.path}};
  json::object metadata;
  for (const auto& [name, value] : request.attributes) metadata[name] = value;
  if (!metadata.empty()) view["metadata"] = std::move(metadata);
  co_return view;
}

Task<std::string_view> yield_once(std::string_view& bytes) { co_return std::exchange(bytes, {}); }

Task<json::array> receive_parts(http::Exchange& exchange, const Services& services,
                                const dataplane::SandboxRef& target) {
  constexpr size_t kMaxFiles = 10'000;
  http::Multipart parts{http::decoded_body(exchange), *exchange.header("content-type")};
  std::set<std::string> seen;
  json::array written;
  while (std::optional<http::Multipart::Part> part = co_await parts.next()) {
    if (part->name != "file") continue;
    for (size_t at = 0; (at = part->filename.find("%22", at)) != std::string::npos;)
      part->filename.replace(at, 3, "\"");
    const std::string path = cat(exchange.query("path").value_or(part->filename));
    if (!seen.insert(path).second)
      throw Error(Code::invalid_argument, "you cannot upload multiple files to the same path '",
                  path, "' in one upload request");
    check_count("the upload", seen.size(), kMaxFiles, "files");
    written.push_back(
        co_await receive_file(exchange, services, target, path, [&parts] { return parts.read(); }));
  }
  // Reads the end of a chunked body, so that the connection can be reused.
  if (exchange.has_body()) co_await exchange.read_body(64 * kKiB);
  co_return written;
}

}  // namespace

Task<> send_file(http::Exchange& exchange, const Services& services, dataplane::SandboxRef target,
                 protocol::UserPath place) {
  protocol::ReadFile request{std::move(place)};
  http::Response head = download_head();
  head.headers.add("accept-ranges", "bytes");
  if (const auto wanted = exchange.header("range")) {
    const protocol::Stat stat{request.place, true};
    const protocol::FileEntry entry = co_await services.files.stat(target, stat);
    const auto range = http::range_of(*wanted, entry.size);
    // Files under /proc and /sys do not report their real size, so they are sent whole.
    if (range && !entry.path.starts_with("/proc/") && !entry.path.starts_with("/sys/")) {
      const auto [first, end] = *range;
      request.offset = first;
      request.length = end - first;
      head.status = 206;
      head.headers.add("content-range", cat("bytes ", first, '-', end - 1, '/', entry.size));
    }
  }
  co_await send_download(exchange, services.files, target, std::move(request), std::move(head));
}

Task<> serve_files(http::Exchange& exchange, const Services& services,
                   dataplane::SandboxRef target) {
  const std::string path = cat(exchange.query("path").value_or(""));
  if (exchange.request.method != "POST") {
    const Phrases phrases{{ENOENT, cat("path '", path, "' does not exist")},
                          {EISDIR, cat("path '", path, "' is a directory")}};
    co_return co_await with_phrases(
        send_file(exchange, services, target,
                  place_of(cat(exchange.query("username").value_or("")), path)),
        phrases);
  }
  const http::Headers& headers = exchange.request.headers;
  json::array written;
  if (headers.lists("content-type", "multipart/form-data")) {
    written = co_await receive_parts(exchange, services, target);
  } else if (headers.lists("content-type", "application/octet-stream")) {
    written.push_back(
        co_await receive_file(exchange, services, target, path, http::decoded_body(exchange)));
  } else if (headers.lists("content-type", "application/json") &&
             !headers.get("content-encoding")) {
    const std::string body = co_await exchange.read_body(kMaxJsonFile);
    std::string_view rest = body;
    written.push_back(co_await receive_file(exchange, services, target, path,
                                            [&rest] { return yield_once(rest); }));
  } else {
    throw Error(Code::invalid_argument,
                "unsupported content type: send the file as multipart/form-data or "
                "application/octet-stream");
  }
  co_await exchange.respond(http::json_response(200, written));
}

}  // namespace space::api::e2b
