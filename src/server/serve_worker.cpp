// The worker role: joins a cluster, and runs sandboxes for its controllers.
#include <array>
#include <memory>

#include "api/http_port.hpp"
#include "base/log.hpp"
#include "node/lease/lease_client.hpp"
#include "server/egress_setup.hpp"
#include "server/installation.hpp"
#include "server/role_setup.hpp"
#include "server/sandbox_host.hpp"
#include "server/serve.hpp"

namespace space::server {

namespace {

std::string own_host_name() {
  std::array<char, 256> name{};
  check(::gethostname(name.data(), name.size() - 1), "read the host name");
  return name.data();
}

Task<> run_worker(Executor executor, SandboxHost& host, const ServerOptions& options) {
  const ClusterOptions& cluster = options.cluster;
  Listener listener = api::listen_on(
      Address::parse(cluster.internal_listen.empty() ? "0.0.0.0:8071" : cluster.internal_listen),
      "--internal-listen");
  gateway::Settings gateway = gateway_settings(options.egress, {listener.address().port()});
  auto blob_store = open_blob_store(options.blobs, host.data_dir(), Deployment::cluster);
  runtime::Runtime* runtime = co_await host.choose_engine();

  const node::Membership membership =
      co_await node::join_cluster(host.data_dir(), cluster.controllers, cluster.join_token,
                                  Installation::cluster_id_of(host.data_dir()));
  const http::Certificate certificate = http::Certificate::from_pem(membership.certificate_pem);
  const auto tls = std::make_shared<http::PrivateTls>(membership.authority_pem, &certificate);
  rpc::Remote controllers{cluster.controllers, node::kControlName, tls};
  const auto remote = open_remote_store(std::move(blob_store), options.blobs, membership.cluster_id,
                                        Deployment::cluster);
  node::NodeService node_service{
      {executor, host.core(), host.engines(), *runtime, remote.get(), controllers,
       node_service_settings(host.options(), options, std::move(gateway), Deployment::cluster)}};
  node::LeaseClient lease_client{
      node_service,
      controllers,
      listener,
      *tls,
      {cluster.node_name.empty() ? own_host_name() : cluster.node_name, cluster.advertised}};
  host.set_suspend_handler([&lease_client] { return lease_client.suspend_all(); });
  co_await finally(lease_client.run(), node_service.stop());
}

}  // namespace

Task<int> serve_worker(Executor executor, NodeOptions node, ServerOptions options) {
  require_root("serve worker");
  SandboxHost host{executor, std::move(node)};
  if (fs::exists(host.data_dir() / Installation::kDatabaseFile))
    throw Error(Code::failed_precondition, host.data_dir(),
                " has records of its own: run `space migrate` first, or use another --data-dir");
  co_await host.serve(run_worker(executor, host, options), nullptr);
  co_return 0;
}

}  // namespace space::server
