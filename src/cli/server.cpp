// `space up` and `space down`: every role, wired together in one process.
#include <sys/resource.h>

#include "api/port.hpp"
#include "api/routes.hpp"
#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/signals.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/data_dir.hpp"
#include "cli/roles.hpp"
#include "cli/tls_setup.hpp"

namespace space::cli {
namespace {

constexpr std::string_view kDownRequest = "down\n";
constexpr Duration kDownLimit = 10min;

// What a data folder holds. Both commands need this much, since both may have to stop sandboxes.
struct Node {
  Node(const Executor& executor, const worker::Settings& settings)
      : store(settings.data_dir / "space.db"), worker(executor, settings) {}

  // Returns what to tell the user.
  Task<std::string> stop_sandboxes() {
    const size_t count = co_await control::stop_machines(store, worker);
    co_return cat("stopped ", count, count == 1 ? " sandbox" : " sandboxes");
  }

  store::Store store;
  worker::Worker worker;
};

std::vector<KeyId> key_ids(const std::vector<std::string>& texts) {
  std::vector<KeyId> ids;
  for (const std::string& text : texts) {
    // Not quoted: it may be the key itself.
    if (!KeyId::is_valid(text))
      throw Error(Code::invalid_argument,
                  "--federation-key takes the id of a key, which is a UUID");
    ids.push_back(KeyId::parse(text));
  }
  return ids;
}

void allow_many_descriptors() {
  rlimit files{};
  check(::getrlimit(RLIMIT_NOFILE, &files), "read the limit on open files");
  files.rlim_cur = std::min<rlim_t>(files.rlim_max, 1 << 20);
  check(::setrlimit(RLIMIT_NOFILE, &files), "raise the limit on open files");
}

class Server {
 public:
  Server(const Executor& executor, const NodeOptions& host, UpOptions options)
      : executor_(executor),
        host_(host),
        options_(std::move(options)),
        management_(api::Port::Kind::management, Address::parse(options_.listen), "--listen"),
        data_plane_(api::Port::Kind::data_plane, Address::parse(options_.data_plane_listen),
                    "--data-plane-listen"),
        down_listener_(listen_for_down(host.node.data_dir)),
        node_(executor, host.node) {}

  Task<> run(Signals& signals) {
    co_await finally(serve_until_told(signals), node_.worker.detach());
    if (down_caller_) co_await down_caller_->write(down_report_);
  }

 private:
  Task<> serve_until_told(Signals& signals) {
    Task<> ports = race(management_.serve(tls_.identity), data_plane_.serve(tls_.identity));
    Task<> told = race(until_signal(signals), until_down());
    co_await finally(race(race(std::move(ports), warm_up()), std::move(told)), stop_roles());
    if (!down_caller_) co_return;
    down_report_ = co_await node_.stop_sandboxes();
    log::info(down_report_);
  }

  Task<> warm_up() {
    const fs::path& data_dir = host_.node.data_dir;
    const std::string token =
        co_await accounts_.bootstrap(Contact::known_token(data_dir), options_.console_password);
    Contact{.api_url = management_.url(),
            .data_plane_url = data_plane_.url(),
            .token = token,
            .e2b_domain = whereabouts_.e2b_domain() + whereabouts_.public_port(),
            .trusted_roots = tls_.trusted_roots}
        .save(data_dir);

    worker::Engines& engines =
        engines_.emplace(node_.worker, host_.node, host_.engines, host_.agent);
    runtime::Runtime* runtime = co_await engines.choose(host_.engine);
    const runtime::Traits traits = runtime->traits();
    if (traits.isolation == runtime::Isolation::none) {
      log::warn(
          "emulation is slow and is no security boundary: do not run untrusted code on this "
          "server");
    }

    Roles& roles =
        roles_.emplace(Roles::Ground{executor_, node_.store, node_.worker, accounts_, engines,
                                     *runtime, host_.packer, options_, egress_, whereabouts_});
    co_await roles.start();
    management_.open(api::management_routes(roles.services));
    data_plane_.open(api::data_plane_routes(roles.services));
    log::info("ready on ", management_.url(), " with ", traits.title,
              "; try `space run -- uname -a`");
    co_await sleep_forever();
  }

  Task<> stop_roles() {
    if (roles_) co_await roles_->stop();
  }

  static Task<> until_signal(Signals& signals) {
    co_await signals.next();
    log::info(
        "exiting; sandboxes keep running until `space down`, and the next server adopts them");
  }

  Task<> until_down() {
    for (;;) {
      Stream caller = co_await down_listener_.accept();
      std::string request(kDownRequest.size(), '\0');
      std::optional<size_t> got;
      co_await finishes_within(1s, store_result(caller.read_some(request), got));
      if (request != kDownRequest) continue;
      down_caller_ = std::move(caller);
      co_return;
    }
  }

  Executor executor_;
  const NodeOptions& host_;
  UpOptions options_;
  api::Port management_;
  api::Port data_plane_;
  control::EgressSettings egress_ =
      egress_settings(options_.egress, {management_.number(), data_plane_.number()});
  api::Whereabouts whereabouts_{options_.data_plane_public_url, to_lower(options_.domain),
                                data_plane_.number()};
  ServerTls tls_ = ServerTls::open(options_, host_.node.data_dir,
                                   {"127.0.0.1", management_.ip(), data_plane_.ip(),
                                    whereabouts_.domain, "*." + whereabouts_.e2b_domain()});
  Listener down_listener_;
  Node node_;
  control::Accounts accounts_{node_.store, key_ids(options_.federation_keys)};
  std::optional<worker::Engines> engines_;
  std::optional<Roles> roles_;
  std::optional<Stream> down_caller_;
  std::string down_report_;
};

Task<> ask_server_to_go_down(Stream server) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  check(::getsockopt(server.fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify the server");
  // A server in another PID namespace has no number here, and then its answer has to do.
  std::optional<runtime::EngineProcess> process;
  if (peer.pid > 0) process.emplace(peer.pid);
  co_await server.write(kDownRequest);
  std::string report(256, '\0');
  report.resize(co_await server.read_some(report));
  if (report.empty())
    throw Error(Code::internal,
                "the server failed while stopping: see its log, and run `sudo space down`");
  if (process) co_await process->until_ended();
  print(report, ", and the server");
}

Task<> report_stop(Node& node) { print(co_await node.stop_sandboxes(), "; no server was running"); }

}  // namespace

Task<int> up(Executor executor, NodeOptions node, UpOptions options) {
  require_root("up");
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  allow_many_descriptors();
  const DataDirLock lock{node.node.data_dir};
  node.node.data_dir = lock.path();
  Server server{executor, node, std::move(options)};
  co_await server.run(signals);
  co_return 0;
}

Task<int> down(Executor executor, NodeOptions node) {
  if (std::optional<Stream> server = co_await reach_server(node.node.data_dir)) {
    co_await with_deadline(kDownLimit, "stopping the server",
                           ask_server_to_go_down(std::move(*server)));
    co_return 0;
  }
  if (!fs::exists(node.node.data_dir / "space.db")) {
    print("nothing to stop: no server has been started in ", node.node.data_dir);
    co_return 0;
  }
  require_root("down");
  allow_many_descriptors();
  const DataDirLock lock{node.node.data_dir};
  node.node.data_dir = lock.path();
  Node orphans{executor, node.node};
  co_await finally(report_stop(orphans), orphans.worker.detach());
  co_return 0;
}

}  // namespace space::cli
