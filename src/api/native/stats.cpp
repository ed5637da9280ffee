#include "api/errors.hpp"
#include "api/native/routes.hpp"
#include "http/sse.hpp"

namespace space::api::native {
namespace {

Task<json::value> read_stats(const ApiCall& call) {
  const dataplane::SandboxRef target = sandbox_ref_of(call);
  const auto measured = co_await call.services.guests.stats(target);
  const auto& [stats, size] = measured;
  const gateway::Report egress = co_await call.services.egress.report(target.sandbox, false);
  const json::object view{{"sandbox_id", target.sandbox.str()},
                          {"cpu_max", cat(size.vcpu * 100'000, " 100000")},
                          {"cpu_usage_usec", stats.usage.cpu_us},
                          {"memory_max", size.memory_mib * kMiB},
                          {"memory_current", stats.usage.memory_bytes},
                          {"pids_max", stats.process_limit},
                          {"pids_current", stats.usage.tasks},
                          {"network_tx_bytes", stats.sent_bytes},
                          {"network_rx_bytes", stats.received_bytes},
                          {"net_gateway_reachable", egress.is_attached},
                          {"tcp_active_connections", egress.active_connections},
                          {"tcp_total_connections", egress.total_connections},
                          {"tcp_denied_connections", egress.denied_connections},
                          {"udp_active_mappings", 0},
                          {"bytes_forwarded", egress.bytes}};
  co_return view;
}

Task<> get_stats(ApiCall& call) {
  const json::value stats = co_await read_stats(call);
  co_await call.reply(200, stats);
}

Task<> send_metrics(ApiCall& call, json::value first) {
  std::string text;
  http::append_event(text, "metrics", first);
  for (bool ended = false;;) {
    co_await call.http.write(std::exchange(text, {}));
    if (ended) co_return;
    co_await sleep_for(1s);
    try {
      http::append_event(text, "metrics", co_await read_stats(call));
    } catch (const Error& error) {
      http::append_event(text, "error", stream_error(error));
      ended = true;
    }
  }
}

Task<> stream_metrics(ApiCall& call) {
  json::value first = co_await read_stats(call);
  co_await http::begin_events(call.http);
  co_await call.http.while_connected(send_metrics(call, std::move(first)));
}

}  // namespace

void add_stats_routes(Routes& routes) {
  routes.add(
      "GET", "/sandboxes/{sandbox}/stats", get_stats,
      {"getSandboxStats", "Get a sandbox's use of CPU, memory and network", "", 200, "Stats"});
  routes.add("GET", "/sandboxes/{sandbox}/metrics-stream", stream_metrics,
             {"streamSandboxMetrics", "Stream those figures, once a second", "", 200,
              "Events<Stats>", Tier::hidden});
}

}  // namespace space::api::native
