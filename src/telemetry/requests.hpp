// Where HTTP and telemetry meet.
#pragma once

#include "http/server.hpp"

namespace space::telemetry {

// Counts, traces and logs a request that is over. `failure` is what its handler threw.
void observe_request(const http::Exchange& exchange, const std::optional<Error>& failure);

Task<> answer_scrape(http::Exchange& exchange);
// A port that has /metrics and nothing else, until cancelled.
Task<> serve_metrics(Listener& listener);

}  // namespace space::telemetry
