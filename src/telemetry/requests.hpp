// Where HTTP and telemetry meet.
#pragma once

#include "http/server.hpp"

namespace space::telemetry {

// Counts, traces and logs a request that is over. `failure` is what its handler threw.
void observe_request(const http::Exchange& exchange, const std::optional<Error>& failure);

// Who may read /metrics, besides the clients on this host.
struct ScrapeAccess {
  std::string token;  // Whoever sends this as a bearer token, unless it is empty.
  bool allows_anyone = false;
};

Task<> answer_scrape(http::Exchange& exchange, const ScrapeAccess& access);
// A port that has /metrics and nothing else, until cancelled.
Task<> serve_metrics(Listener& listener, ScrapeAccess access);

}  // namespace space::telemetry
