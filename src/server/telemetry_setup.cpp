#include "server/telemetry_setup.hpp"

#include "api/http_port.hpp"
#include "base/log.hpp"
#include "telemetry/requests.hpp"
#include "telemetry/traces.hpp"

namespace space::server {

Task<int> run_with_telemetry(TelemetryOptions options, std::string role, Task<int> server) {
  std::optional<int> exit_code;
  Task<> work = store_result(std::move(server), exit_code);
  if (!options.otlp_endpoint.empty() && !options.otlp_endpoint.starts_with("http://"))
    throw Error(Code::invalid_argument,
                "--otlp-endpoint must be like http://127.0.0.1:4318; for TLS, use a collector on "
                "this host");
  std::optional<Listener> listener;
  if (!options.metrics_listen.empty()) {
    listener.emplace(api::listen_on(Address::parse(options.metrics_listen), "--metrics-listen"));
    log::info("metrics on http://", listener->address(), "/metrics");
  }
  Task<> metrics =
      listener ? telemetry::serve_metrics(*listener, options.metrics_access) : sleep_forever();
  Task<> traces = options.otlp_endpoint.empty()
                      ? sleep_forever()
                      : telemetry::export_spans(options.otlp_endpoint, std::move(role));
  co_await race(race(std::move(metrics), std::move(traces)), std::move(work));
  co_return exit_code.value();
}

}  // namespace space::server
