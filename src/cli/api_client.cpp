#include "cli/api_client.hpp"

#include "cli/data_dir.hpp"

namespace space::cli {
namespace {

constexpr Duration kRetryLimit = 60s;
constexpr Duration kRetryPause = 250ms;
constexpr Duration kSilenceLimit = 120s;
constexpr size_t kLargestReply = 64 * kMiB;

Error error_from(int status, std::string_view body) {
  Code code = Code::failed_precondition;
  if (status == 403) code = Code::forbidden;
  if (status == 404) code = Code::not_found;
  if (status == 503) code = Code::unavailable;
  try {
    const json::value reply = parse_json(body, "the reply");
    const char* advice =
        status == 401 ? ": check SPACE_API_TOKEN, or run `eval \"$(space env)\"`" : "";
    return Error(code, text_at(reply, "message"), advice);
  } catch (const std::exception&) {
    return Error(code, "the server answered ", status, ' ', quote(body));
  }
}

}  // namespace

std::string text_at(const json::value& object, std::string_view key) {
  return std::string{object.at(key).as_string()};
}

ApiClient::ApiClient(const ClientOptions& options)
    : url_(options.api_url), token_(trim(options.token)) {
  if (!url_.empty() && !token_.empty()) return;
  const Contact contact = Contact::load(options.data_dir);
  if (url_.empty()) url_ = contact.api_url;
  if (!token_.empty()) return;
  // This host's own key must not travel to some other server.
  if (url_ != contact.api_url)
    throw Error(Code::invalid_argument, "set SPACE_API_TOKEN to a key for ", url_);
  token_ = contact.token;
}

Task<std::unique_ptr<http::Client>> ApiClient::open_once(const Request& request) {
  http::Request wire{request.method, "/v1" + request.path, request.headers};
  wire.headers.add("authorization", "Bearer " + token_);
  wire.headers.add("idempotency-key", request.key);
  if (!request.body.is_null()) {
    wire.headers.add("content-type", "application/json");
    wire.body = to_text(request.body);
  }
  auto client = co_await http::Client::connect_to(url_);
  client->stream().limit_reads(kSilenceLimit);
  client->stream().limit_writes(kSilenceLimit);
  const http::Response head = co_await client->begin(std::move(wire));
  has_answered_ = true;
  if (head.status >= 300)
    throw error_from(head.status, co_await client->reader().read_body(kLargestReply));
  co_return client;
}

Task<std::unique_ptr<http::Client>> ApiClient::open(Request request) {
  for (const Time give_up = now() + kRetryLimit;;) {
    try {
      co_return co_await open_once(request);
    } catch (const Error& error) {
      if (error.code() != Code::unavailable || now() > give_up) throw;
      if (!has_answered_) {
        throw Error(Code::unavailable, "no server answers at ", url_, " (", error.what(),
                    "): start one with `sudo space up`");
      }
    }
    co_await sleep_for(kRetryPause);
  }
}

Task<json::value> ApiClient::call(Request request) {
  const auto client = co_await open(std::move(request));
  co_return parse_json(co_await client->reader().read_body(kLargestReply), "the server's reply");
}

Task<> ApiClient::complete(json::value accepted) {
  // The server ends every operation, so this needs no limit of its own.
  for (;;) {
    Request request{
        "GET", "/operations/" + text_at(accepted, "operation_id"), {}, {{"prefer", "wait=60"}}};
    const json::value operation = co_await call(std::move(request));
    if (operation.at("completed_at").is_null()) continue;
    if (text_at(operation, "state") == "succeeded") co_return;
    throw Error(Code::failed_precondition, text_at(operation.at("terminal_error"), "message"));
  }
}

}  // namespace space::cli
