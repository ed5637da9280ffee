// `space up`: every role, wired together in one process.
#include "server/up.hpp"

#include "api/http_port.hpp"
#include "api/routes.hpp"
#include "base/log.hpp"
#include "control/nodes/local_fleet.hpp"
#include "control/nodes/node_callbacks.hpp"
#include "control/reconcile/reconciler.hpp"
#include "node/lease/lease_client.hpp"
#include "server/egress_setup.hpp"
#include "server/frontend.hpp"
#include "server/role_setup.hpp"
#include "server/sandbox_host.hpp"
#include "server/tls_setup.hpp"

namespace space::server {
namespace {

// The node, the control plane and the API services, which can be built only after an engine has
// been chosen. Each member is built from those above it, so their order matters.
struct AllRoles {
  Executor executor;
  SandboxHost& host;
  Installation& installation;
  runtime::Runtime& runtime;
  gateway::Settings gateway;
  control::CoreSettings core_settings;
  api::PublicEndpoints endpoints;

  const ServerOptions& options = installation.options;
  const Cluster& cluster = installation.accounts.cluster();
  std::unique_ptr<node::RemoteStore> remote =
      open_remote_store(open_blob_store(options.blobs, host.data_dir(), Deployment::standalone),
                        options.blobs, cluster.id, Deployment::standalone);
  rpc::Table callback_table;
  node::NodeService node_service{
      {executor, host.core(), host.engines(), runtime, remote.get(), callback_table,
       node_service_settings(host.options(), options, gateway, Deployment::standalone)}};
  control::LocalFleet fleet{node_service, options.runtime_fallback, host.engines().problems()};
  control::Bus bus{nullptr};
  control::Core core{installation.store,        bus,          fleet, installation.sealer,
                     installation.root.value(), core_settings};
  control::NodeCallbacks node_callbacks{core};
  control::Reconciler reconciler{
      executor, core, {cluster.managing_org_id, options.seed_pool, options.spare_engines}};
  Frontend frontend{executor, installation, core, node_service.uploads(), endpoints};

  Task<> start() {
    node_callbacks.add_calls(callback_table);
    co_await node_service.start(core.egress.trust_anchor());
    const std::vector<node::Resident> residents = co_await node_service.residents();
    const node::HeartbeatReply reply = co_await core.store.write([&](store::Records& records) {
      return control::NodeCallbacks::reconcile_node(records, {}, residents, {});
    });
    co_await node_service.destroy_superseded(reply);
    co_await node_service.apply_heartbeat_reply(reply);
    co_await reconciler.start();
  }

  Task<> stop() {
    co_await reconciler.stop();
    co_await node_service.stop();
  }
};

// Opens the ports and the database first, so that a wrong setting fails before the slow choice of
// an engine. It then starts AllRoles behind those ports.
class Server {
 public:
  Server(const Executor& executor, SandboxHost& host, ServerOptions options)
      : executor_(executor),
        host_(host),
        options_(std::move(options)),
        management_(api::HttpPort::Kind::management, Address::parse(options_.listen), "--listen"),
        data_plane_(api::HttpPort::Kind::data_plane, Address::parse(options_.data_plane_listen),
                    "--data-plane-listen") {}

  Task<> run() {
    co_await require_own_database();
    co_await installation_.open();
    if (!options_.database_url.empty()) installation_.claim_folder();
    const http::Certificate authority = co_await installation_.authority("server-ca.pem");
    ServerTls tls = ServerTls::open(options_, host_.data_dir(), authority,
                                    {"127.0.0.1", management_.ip(), data_plane_.ip(),
                                     endpoints_.domain, "*." + endpoints_.e2b_domain()});
    Task<> ports = race(management_.serve(tls.identity, options_.requires_tls()),
                        data_plane_.serve(tls.identity, options_.requires_tls()));
    co_await host_.serve(
        finally(race(std::move(ports), start_roles(tls.trusted_roots)), stop_roles()),
        &installation_.store);
  }

 private:
  // Throws unless the database and the data folder belong together. On another server's database we
  // would mark that server's sandboxes as failed. With an empty database, our own sandboxes would
  // look like orphans and be deleted.
  Task<> require_own_database() {
    if (node::has_joined(host_.data_dir()))
      throw Error(Code::failed_precondition, host_.data_dir(),
                  " is a worker's: use `space serve worker`");
    if (options_.database_url.empty()) co_return;
    const std::string cluster = co_await installation_.store.read([&](store::Records& records) {
      if (!records.nodes.list().empty())
        throw Error(Code::failed_precondition,
                    "--database-url names a cluster's database: use `space serve`");
      return records.cluster.find().value_or(Cluster{}).id;
    });
    if (cluster != Installation::cluster_id_of(host_.data_dir()))
      throw Error(Code::failed_precondition, "--database-url does not name the database of ",
                  host_.data_dir(),
                  cluster.empty() ? ", but an empty one" : ", but another folder's");
  }

  Task<> start_roles(fs::path trusted_roots) {
    Contact{.api_url = management_.url(),
            .data_plane_url = data_plane_.url(),
            .token = installation_.first_key,
            .e2b_domain = endpoints_.e2b_domain() + endpoints_.public_port(),
            .trusted_roots = trusted_roots}
        .save(host_.data_dir());
    runtime::Runtime* runtime = co_await host_.choose_engine();
    // NOLINTNEXTLINE(modernize-make-unique): AllRoles is an aggregate, and cannot be moved.
    roles_.reset(new AllRoles{executor_, host_, installation_, *runtime, gateway_, core_settings_,
                              endpoints_});
    co_await roles_->start();
    management_.open(api::management_routes(roles_->frontend.services));
    data_plane_.open(api::data_plane_routes(roles_->frontend.services));
    management_.check_readiness_with([this] { roles_->fleet.require_disk_space(); });
    host_.set_suspend_handler([this] {
      management_.close();
      data_plane_.close();
      return roles_->node_service.suspend_all();
    });
    log::info("ready on ", management_.url(), " with ", runtime->traits().title,
              "; try `space run -- uname -a`");
    co_await roles_->frontend.run();
  }

  Task<> stop_roles() {
    if (roles_) co_await roles_->stop();
  }

  Executor executor_;
  SandboxHost& host_;
  ServerOptions options_;
  api::HttpPort management_;
  api::HttpPort data_plane_;
  gateway::Settings gateway_ =
      gateway_settings(options_.egress, {management_.number(), data_plane_.number()});
  api::PublicEndpoints endpoints_{options_.data_plane_public_url, to_lower(options_.domain),
                                  data_plane_.number(), options_.requires_tls()};
  Installation installation_{host_.data_dir(), options_};
  control::CoreSettings core_settings_ = installation_.core_settings(gateway_.api_ports);
  std::unique_ptr<AllRoles> roles_;
};

}  // namespace

Task<int> up(Executor executor, NodeOptions node, ServerOptions options) {
  require_root("up");
  SandboxHost host{executor, std::move(node)};
  Server server{executor, host, std::move(options)};
  co_await server.run();
  co_return 0;
}

}  // namespace space::server
