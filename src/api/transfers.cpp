#include "api/transfers.hpp"

namespace space::api {

http::Response download_head(const char* content_type) {
  return {200,
          {{"content-type", content_type},
           {"content-disposition", "attachment"},
           {"x-content-type-options", "nosniff"}}};
}

Task<> send_download(http::Exchange& exchange, dataplane::Files& files,
                     dataplane::SandboxRef target, protocol::ReadFile request,
                     http::Response head) {
  const dataplane::Files::OnOpen begin = [&](std::optional<uint64_t> length) {
    if (length) head.headers.add("content-length", cat(*length));
    return exchange.begin_stream(head, http::Flush::with_body);
  };
  const dataplane::ByteSink write = [&](std::string_view piece) { return exchange.write(piece); };
  co_await files.read(std::move(target), std::move(request), begin, write);
}

std::optional<uint64_t> max_upload_bytes(const http::Exchange& exchange) {
  // A client that sends Expect wants to hear of a refusal before it sends the body.
  if (exchange.header("content-encoding") || exchange.header("expect")) return std::nullopt;
  return exchange.declared_length();
}

}  // namespace space::api
