// Telemetry for HTTP requests, and the /metrics endpoint.
#pragma once

#include "http/server.hpp"

namespace space::telemetry {

// Records the metrics, span and log line of a finished request. `failure` is the error that its
// handler threw, if any. Requests for /healthz, /readyz and /metrics are not recorded.
void observe_request(const http::Exchange& exchange, const std::optional<Error>& failure);

// Who may read /metrics, besides the clients on this host.
struct ScrapeAccess {
  std::string token;  // If not empty, a client that sends this bearer token is allowed.
  bool allows_anyone = false;
};

Task<> answer_scrape(http::Exchange& exchange, const ScrapeAccess& access);
// Serves only /metrics on `listener`, until cancelled.
Task<> serve_metrics(Listener& listener, ScrapeAccess access);

}  // namespace space::telemetry
