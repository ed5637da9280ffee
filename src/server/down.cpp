#include "server/down.hpp"

#include "node/lease/lease_client.hpp"
#include "server/installation.hpp"
#include "server/sandbox_host.hpp"

namespace space::server {
namespace {

constexpr Duration kDownTimeout = 1h;

// Sends the request, waits until the server's process has exited, and returns a summary for the
// user.
Task<std::string> request_shutdown(Stream server, DownMode mode) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  check(::getsockopt(server.fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify the server");
  // The pid is 0 if the server is in another PID namespace. Its exit cannot be awaited then, so its
  // reply is taken as the end.
  std::optional<runtime::EngineProcess> process;
  if (peer.pid > 0) process.emplace(peer.pid);
  co_await server.write(mode == DownMode::suspend ? kSuspendRequest : kStopRequest);
  std::string report(16 * kKiB, '\0');
  report.resize(co_await server.read_some(report));
  if (report.empty())
    throw Error(Code::internal,
                "the server did not go down as asked: see its log. If it is older than this "
                "program, restart it first");
  if (process) co_await process->until_ended();
  if (report.starts_with(kFailurePrefix))
    throw Error(Code::failed_precondition, report.substr(kFailurePrefix.size()));
  co_return cat(report, mode == DownMode::stop ? ", and the server" : ", and stopped the server");
}

}  // namespace

Task<std::string> down(Executor executor, NodeOptions node, std::string database_url,
                       DownMode mode) {
  const fs::path data_dir = node.node.data_dir;
  std::optional<std::string> report;
  if (std::optional<Stream> server = co_await connect_to_control_socket(data_dir)) {
    co_await with_deadline(kDownTimeout, "stopping the server",
                           store_result(request_shutdown(std::move(*server), mode), report));
    co_return report.value();
  }
  const bool has_sqlite = fs::exists(data_dir / Installation::kDatabaseFile);
  if (!has_sqlite && !fs::exists(data_dir / "sandboxes")) {
    co_return cat("nothing to stop: no sandbox has run in ", data_dir);
  }
  require_root("down");
  SandboxHost host{executor, std::move(node)};
  std::optional<store::Store> store;
  if (has_sqlite) {
    store.emplace(host.data_dir() / Installation::kDatabaseFile);
  } else if (!database_url.empty() && !node::has_joined(data_dir)) {
    store.emplace(database_url);
  }
  co_await finally(store_result(host.shut_down_sandboxes(store ? &*store : nullptr, mode), report),
                   host.detach());
  co_return report.value() + "; no server was running";
}

}  // namespace space::server
