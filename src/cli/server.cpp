// `space up` and `space down`: every role, wired together in one process.
#include <sys/resource.h>

#include "api/port.hpp"
#include "api/routes.hpp"
#include "base/log.hpp"
#include "base/signals.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/data_dir.hpp"

namespace space::cli {
namespace {

constexpr std::string_view kDownRequest = "down\n";
constexpr Duration kDownLimit = 10min;

// What a data folder holds. Both commands need this much, since both may have to stop sandboxes.
struct Node {
  Node(const Executor& executor, const worker::Settings& settings)
      : store(settings.data_dir / "space.db"),
        worker(executor, settings),
        reconciler(executor, store, worker, changes) {}

  // Returns what to tell the user.
  Task<std::string> stop_sandboxes() {
    co_await reconciler.stop();
    const size_t count = co_await reconciler.stop_machines();
    co_return cat("stopped ", count, count == 1 ? " sandbox" : " sandboxes");
  }

  Task<> close() {
    co_await reconciler.stop();
    co_await worker.detach();
  }

  store::Store store;
  worker::Worker worker;
  control::Changes changes;
  control::Reconciler reconciler;
};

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
    co_await finally(serve_until_told(signals), node_.close());
    if (down_caller_) co_await down_caller_->write(down_report_);
  }

 private:
  Task<> serve_until_told(Signals& signals) {
    Task<> ports = race(management_.serve(), data_plane_.serve());
    Task<> told = race(until_signal(signals), until_down());
    co_await finally(race(race(std::move(ports), warm_up()), std::move(told)), stop_streams());
    if (!down_caller_) co_return;
    down_report_ = co_await node_.stop_sandboxes();
    log::info(down_report_);
  }

  Task<> warm_up() {
    const fs::path& data_dir = host_.node.data_dir;
    const std::string token =
        co_await accounts_.bootstrap(Contact::known_token(data_dir), options_.console_password);
    Contact{.api_url = management_.url(), .data_plane_url = data_plane_.url(), .token = token}.save(
        data_dir);

    worker::Engines& engines =
        engines_.emplace(node_.worker, host_.node, host_.engines, host_.agent);
    runtime::Runtime* runtime = co_await engines.choose(host_.engine);
    const runtime::Traits traits = runtime->traits();
    if (traits.isolation == runtime::Isolation::none) {
      log::warn(
          "emulation is slow and is no security boundary: do not run untrusted code on this "
          "server");
    }
    co_await node_.reconciler.start(*runtime);

    auto& sandboxes = sandboxes_.emplace(
        node_.store, node_.reconciler, node_.changes,
        control::Placement{traits.engine, options_.runtime_fallback, engines.problems()});
    auto& guests = guests_.emplace(sandboxes, node_.worker);
    auto& processes = processes_.emplace(executor_, guests, sessions_);
    const api::Whereabouts whereabouts{options_.data_plane_public_url, to_lower(options_.domain),
                                       data_plane_.number()};
    const auto& services =
        services_.emplace(accounts_, sandboxes, sessions_, ports_, guests, processes,
                          files_.emplace(guests, processes), whereabouts);
    management_.open(api::management_routes(services));
    data_plane_.open(api::data_plane_routes(services));
    log::info("ready on ", management_.url(), " with ", traits.title,
              "; try `space run -- uname -a`");
    co_await sleep_forever();
  }

  Task<> stop_streams() {
    if (processes_) co_await processes_->stop();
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
  Listener down_listener_;
  Node node_;
  control::Accounts accounts_{node_.store};
  control::Sessions sessions_{node_.store, node_.changes};
  control::Ports ports_{node_.store, node_.changes};
  // These wait for the choice of an engine.
  std::optional<worker::Engines> engines_;
  std::optional<control::Sandboxes> sandboxes_;
  std::optional<dataplane::Guests> guests_;
  std::optional<dataplane::Processes> processes_;
  std::optional<dataplane::Files> files_;
  std::optional<api::Services> services_;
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
  co_await finally(report_stop(orphans), orphans.close());
  co_return 0;
}

}  // namespace space::cli
