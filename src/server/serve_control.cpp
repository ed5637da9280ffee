// The API, data-plane and controller roles of a cluster. They keep all lasting state in the shared
// database, so any replica can take another's place.
#include "api/http_port.hpp"
#include "api/routes.hpp"
#include "base/log.hpp"
#include "base/signals.hpp"
#include "cluster/cluster_fleet.hpp"
#include "cluster/leadership.hpp"
#include "cluster/node_api_server.hpp"
#include "cluster/node_failure_detector.hpp"
#include "control/reconcile/reconciler.hpp"
#include "server/data_dir.hpp"
#include "server/frontend.hpp"
#include "server/role_setup.hpp"
#include "server/serve.hpp"
#include "server/tls_setup.hpp"

namespace space::server {
namespace {

void require_shared_settings(const ServerOptions& options) {
  if (options.database_url.empty())
    throw Error(Code::invalid_argument, "a cluster needs --database-url");
  if (options.egress.key_file.empty())
    throw Error(Code::invalid_argument,
                "a cluster needs --credentials-key-file, with the same key for every server");
}

// The parts that every control-plane process has, whatever its role.
struct Replica {
  Replica(const Executor& on, const fs::path& data_dir, const ServerOptions& options)
      : executor(on),
        lock(data_dir),
        installation(lock.path(), options),
        broadcast(options.database_url) {
    raise_open_file_limit();
  }

  Task<> open() {
    co_await installation.open();
    authority = co_await installation.authority("cluster-ca.pem");
    const http::Certificate own = authority->issue_cluster_certificate(node::kControlName);
    tls = std::make_shared<http::PrivateTls>(authority->public_pem(), &own);
    co_await fleet
        .emplace(executor, installation.store, bus, tls, installation.options.runtime_fallback)
        .refresh();
  }

  control::Core make_core(store::Store& store, control::Fleet& nodes) {
    return {store,
            bus,
            nodes,
            installation.sealer,
            installation.root.value(),
            installation.core_settings()};
  }

  Task<> until_signal() { co_await signals.next(); }
  Task<> serve(Task<> work) {
    return race(race(until_signal(), bus.run()), race(std::move(work), fleet.value().run()));
  }

  Executor executor;
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  DataDirLock lock;
  Installation installation;
  store::Broadcast broadcast;
  control::Bus bus{&broadcast};
  std::optional<http::Certificate> authority;
  std::shared_ptr<const http::PrivateTls> tls;
  std::optional<cluster::ClusterFleet> fleet;
};

// Waits to be elected leader among the controllers, and runs the reconciler while it leads.
class Controller {
 public:
  explicit Controller(Replica& replica)
      : replica_(replica),
        options_(replica.installation.options),
        leadership_(replica.installation.store) {
    if (options_.cluster.placement != "kubernetes") return;
    pod_template_ = cluster::PlaceholderPods::read_template(options_.cluster.pod_template);
    kubernetes_.emplace(options_.cluster.account_dir);
  }

  Task<> run() {
    if (kubernetes_)
      (co_await kubernetes_->request("GET", "?limit=1"))
          .require("list pods, with the account of --kubernetes-account-dir");
    for (;;) {
      const int64_t term = co_await leadership_.until_elected();
      log::info("leading, in term ", term);
      try {
        co_await finally(race(lead(term), leadership_.until_replaced(term)),
                         leadership_.resign(term));
        log::warn("another controller leads now");
      } catch (const Error& error) {
        if (error.code() != Code::unavailable) throw;
        log::warn("cannot lead: ", error.what());
      }
    }
  }

 private:
  // Does the leader's work for one term. It uses its own Store and ClusterFleet, which are fenced
  // by the term: once another controller leads, their writes and calls are refused.
  Task<> lead(int64_t term) {
    std::optional<store::Store> store;
    co_await offload(
        [&] { store.emplace(options_.database_url, cluster::LeaderElection::guard(term)); });
    std::optional<cluster::PlaceholderPods> pods;
    if (kubernetes_) pods.emplace(*kubernetes_, pod_template_, store.value(), replica_.bus);
    cluster::ClusterFleet fleet{replica_.executor, store.value(), replica_.bus, replica_.tls,
                                options_.runtime_fallback};
    fleet.lead(term, pods ? &*pods : nullptr);
    co_await fleet.refresh();
    control::Core core = replica_.make_core(store.value(), fleet);
    cluster::NodeFailureDetector failure_detector{core};
    control::Reconciler reconciler{
        replica_.executor,
        core,
        {replica_.installation.accounts.cluster().managing_org_id, options_.seed_pool,
         // No spare engines are started under Kubernetes placement. A spare's pod would request a
         // whole sandbox's resources, and could make the cluster autoscaler add a node.
         pods ? 0 : options_.spare_engines}};
    Task<> follow_pods = pods ? pods->run() : sleep_forever();
    Task<> watch = race(race(fleet.run(), failure_detector.run()), std::move(follow_pods));
    co_await finally(both(reconciler.start(), std::move(watch)), reconciler.stop());
  }

  Replica& replica_;
  const ServerOptions& options_;
  cluster::LeaderElection leadership_;
  json::value pod_template_;
  std::optional<cluster::KubernetesClient> kubernetes_;
};

}  // namespace

Task<int> serve_controller(Executor executor, fs::path data_dir, ServerOptions options) {
  require_shared_settings(options);
  const ClusterOptions& settings = options.cluster;
  if (settings.lease < 2s) throw Error(Code::invalid_argument, "--node-lease must be at least 2s");
  Listener listener = api::listen_on(
      Address::parse(settings.internal_listen.empty() ? "0.0.0.0:8070" : settings.internal_listen),
      "--internal-listen");
  Replica replica{executor, data_dir, options};
  Controller controller{replica};
  co_await replica.open();
  Installation& installation = replica.installation;
  if (!settings.join_token.empty())
    co_await installation.secret_store.replace_join_token(settings.join_token);
  control::Core core = replica.make_core(installation.store, replica.fleet.value());
  cluster::NodeApiServer node_api{core,
                                  installation.secret_store,
                                  replica.authority.value(),
                                  {installation.accounts.cluster().id, settings.lease}};
  const rpc::Service service{
      [&](const rpc::Incoming& incoming) { return node_api.handle(incoming); },
      [] { return true; }};
  log::info("ready on ", listener.address(), ", as a controller");
  co_await replica.serve(race(rpc::serve(listener, *replica.tls, service), controller.run()));
  co_return 0;
}

Task<int> serve_clients(Executor executor, ClientRole role, fs::path data_dir,
                        ServerOptions options) {
  require_shared_settings(options);
  const bool is_api = role == ClientRole::api;
  api::HttpPort port =
      is_api ? api::HttpPort{api::HttpPort::Kind::management, Address::parse(options.listen),
                             "--listen"}
             : api::HttpPort{api::HttpPort::Kind::data_plane,
                             Address::parse(options.data_plane_listen), "--data-plane-listen"};
  Replica replica{executor, data_dir, options};
  auto blob_store =
      is_api ? open_blob_store(options.blobs, data_dir, Deployment::cluster) : nullptr;
  co_await replica.open();
  Installation& installation = replica.installation;
  const api::PublicEndpoints endpoints{
      options.data_plane_public_url, to_lower(options.domain),
      is_api ? Address::parse(options.data_plane_listen).port() : port.number(),
      options.requires_tls()};
  const http::Certificate authority = co_await installation.authority("server-ca.pem");
  ServerTls tls =
      ServerTls::open(options, installation.data_dir, authority,
                      {"127.0.0.1", port.ip(), endpoints.domain, "*." + endpoints.e2b_domain()});
  const auto remote = open_remote_store(std::move(blob_store), options.blobs,
                                        installation.accounts.cluster().id, Deployment::cluster);
  node::Uploads uploads{installation.data_dir / "uploads", options.images.limits.mib, remote.get()};
  control::Core core = replica.make_core(installation.store, replica.fleet.value());
  Frontend frontend{executor, installation, core, uploads, endpoints};
  if (is_api) {
    Contact{.api_url = port.url(),
            .data_plane_url = endpoints.public_url.empty() ? "http://" + options.data_plane_listen
                                                           : endpoints.public_url,
            .token = installation.first_key,
            .e2b_domain = endpoints.e2b_domain() + endpoints.public_port(),
            .trusted_roots = tls.trusted_roots}
        .save(installation.data_dir);
  }
  port.open(is_api ? api::management_routes(frontend.services)
                   : api::data_plane_routes(frontend.services));
  log::info("ready on ", port.url(), is_api ? ", as an API" : ", as a data plane");
  co_await replica.serve(
      race(port.serve(tls.identity, options.requires_tls()), race(frontend.run(), uploads.run())));
  co_return 0;
}

}  // namespace space::server
