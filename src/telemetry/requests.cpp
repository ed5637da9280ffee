#include "telemetry/requests.hpp"

#include "telemetry/logs.hpp"
#include "telemetry/traces.hpp"

namespace space::telemetry {
namespace {

const Counter kRequests{"space_http_requests_total", "Requests, by route and class of status"};
const Histogram kAnswerTime{"space_http_answer_seconds", "From a request's head to its answer's"};

std::string method_label(const std::string& method) {
  for (const char* known : {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}) {
    if (method == known) return method;
  }
  return "other";
}

bool may_scrape(const http::Exchange& exchange, const ScrapeAccess& access) {
  // A reverse proxy on this host connects locally, but the clients that it forwards are not local.
  const bool is_forwarded = exchange.header("forwarded") || exchange.header("x-forwarded-for") ||
                            exchange.header("x-forwarded-proto") || exchange.header("x-real-ip");
  if (access.allows_anyone || (exchange.is_local() && !is_forwarded)) return true;
  return !access.token.empty() && secrets_equal(exchange.bearer_token().value_or(""), access.token);
}

}  // namespace

// The path and the query are never recorded, because either may contain a token.
void observe_request(const http::Exchange& exchange, const std::optional<Error>& failure) {
  const std::string route = exchange.route.empty() ? "other" : std::string{exchange.route};
  if (route == "/healthz" || route == "/readyz" || route == "/metrics") return;
  const std::string method = method_label(exchange.request.method);
  const auto& answer = exchange.answer();
  const int status = answer ? answer->status : 0;
  kRequests.add({{"route", route},
                 {"method", method},
                 {"status", answer ? cat(status / 100, "xx") : "none"}});
  if (answer) kAnswerTime.observe({{"route", route}, {"method", method}}, answer->at - exchange.at);
  if (exchange.span.empty() && !logs_are_json()) return;

  const json::value request_id = to_json(exchange.always.get("x-request-id"));
  const json::value sandbox_id = to_json(sandbox_named_in(exchange.subject));
  const std::string_view parent = exchange.header("traceparent").value_or("");
  const auto problem = failure ? std::optional<std::string>{failure->what()} : std::nullopt;
  end_span({.traceparent = exchange.span,
            .parent = std::string{parent},
            .name = cat(method, ' ', route),
            .start = exchange.at,
            .attributes = {{"http.request.method", method},
                           {"http.route", route},
                           {"http.response.status_code", status},
                           {"space.request_id", request_id},
                           {"space.sandbox_id", sandbox_id}},
            .failure = status >= 500 ? std::optional{problem.value_or("")} : std::nullopt,
            .is_request = true});
  log_fields("request",
             {{"method", method},
              {"route", route},
              {"status", status},
              {"duration_us", (now() - exchange.at).count()},
              {"request_id", request_id},
              {"sandbox_id", sandbox_id},
              {"trace_id", to_json(trace_id_of(exchange.span.empty() ? parent : exchange.span))},
              // Log the message only for server errors. That of a client error may quote the
              // request.
              {"error", status >= 500 ? to_json(problem) : json::value()}});
}

Task<> answer_scrape(http::Exchange& exchange, const ScrapeAccess& access) {
  if (!may_scrape(exchange, access))
    throw Error(
        Code::unauthorized,
        "from another host, /metrics needs the server's SPACE_METRICS_TOKEN as a bearer token");
  http::Response response{200, {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}}};
  response.body = co_await scrape();
  co_await exchange.respond(std::move(response));
}

Task<> serve_metrics(Listener& listener, ScrapeAccess access) {
  const auto handle = [&access](http::Exchange& exchange) {
    if (join(exchange.target.segments, "/") != "metrics")
      throw Error(Code::not_found, "this port serves only /metrics");
    return answer_scrape(exchange, access);
  };
  const auto render = [](http::Exchange&, const Error& error) {
    const int status = error.code() == Code::not_found      ? 404
                       : error.code() == Code::unauthorized ? 401
                                                            : 400;
    return http::text_response(status, error.what());
  };
  co_await http::serve(listener, {handle, render});
}

}  // namespace space::telemetry
