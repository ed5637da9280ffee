// What the native API and E2B's share in moving a guest's files over HTTP.
#pragma once

#include "dataplane/files.hpp"
#include "http/server.hpp"

namespace space::api {

// Returns a response head that forces a download, because a browser must never run a guest's file
// as a page of the API's origin.
http::Response download_head(const char* content_type = "application/octet-stream");

// Answers with a guest's file. `head` is sent only once the file is open, so that an earlier
// failure can still become an HTTP error.
Task<> send_download(http::Exchange& exchange, dataplane::Files& files,
                     dataplane::SandboxRef target, protocol::ReadFile request,
                     http::Response head = download_head());

// Returns an upper bound for the size of a file that the request uploads, if its head gives one.
std::optional<uint64_t> max_upload_bytes(const http::Exchange& exchange);

}  // namespace space::api
