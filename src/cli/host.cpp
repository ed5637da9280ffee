#include "cli/host.hpp"

#include <sys/mman.h>

#include "base/log.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/roles.hpp"
#include "control/shutdown.hpp"
#include "node/member.hpp"

namespace space::cli {

namespace {

constexpr std::string_view kDownRequest = "down\n";
constexpr Duration kDownLimit = 10min;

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

// Gives back the memory of a part of this program's file, which is read again if it is needed.
void unload(std::string_view embedded) {
  constexpr size_t kPage = 4 * kKiB;
  void* start = const_cast<char*>(embedded.data());
  if (size_t size = embedded.size(); std::align(kPage, kPage, start, size) != nullptr)
    ::madvise(start, size - size % kPage, MADV_DONTNEED);
}

Task<> report_stop(SandboxHost& host, store::Store* store) {
  print(co_await host.stop_sandboxes(store), "; no server was running");
}

}  // namespace

SandboxHost::SandboxHost(const Executor& executor, NodeOptions options)
    : executor_(executor), lock_(options.node.data_dir), options_(std::move(options)) {
  options_.node.data_dir = lock_.path();
  allow_many_descriptors();
}

worker::Worker& SandboxHost::worker() {
  return worker_ ? *worker_ : worker_.emplace(executor_, options_.node);
}

Task<runtime::Runtime*> SandboxHost::choose_engine() {
  runtime::Runtime* runtime =
      co_await engines_.emplace(worker(), options_.node, options_.engines, options_.agent)
          .choose(options_.engine);
  unload(options_.agent);
  if (runtime->traits().isolation == runtime::Isolation::none)
    log::warn(
        "emulation is slow and is no security boundary: do not run untrusted code on this server");
  co_return runtime;
}

Task<> SandboxHost::serve(Task<> work, store::Store* store) {
  co_await finally(serve_then_stop(std::move(work), store), worker().detach());
  if (down_caller_) co_await down_caller_->write(down_report_);
}

Task<> SandboxHost::serve_then_stop(Task<> work, store::Store* store) {
  co_await race(race(until_signal(), until_down()), std::move(work));
  if (!down_caller_) co_return;
  down_report_ = co_await stop_sandboxes(store);
  log::info(down_report_);
}

Task<std::string> SandboxHost::stop_sandboxes(store::Store* store) {
  const size_t count = co_await control::stop_machines(store, worker());
  if (node::has_joined(data_dir())) node::Warden{data_dir(), worker().cgroup()}.dismiss();
  co_return cat("stopped ", count, count == 1 ? " sandbox" : " sandboxes");
}

Task<> SandboxHost::until_signal() {
  co_await signals_.next();
  log::info("exiting; sandboxes keep running until `space down`, and the next server adopts them");
}

Task<> SandboxHost::until_down() {
  for (Listener listener = listen_for_down(data_dir());;) {
    Stream caller = co_await listener.accept();
    std::string request(kDownRequest.size(), '\0');
    std::optional<size_t> got;
    co_await finishes_within(1s, store_result(caller.read_some(request), got));
    if (request != kDownRequest) continue;
    down_caller_ = std::move(caller);
    co_return;
  }
}

Task<int> down(Executor executor, NodeOptions node, std::string database_url) {
  const fs::path data_dir = node.node.data_dir;
  if (std::optional<Stream> server = co_await reach_server(data_dir)) {
    co_await with_deadline(kDownLimit, "stopping the server",
                           ask_server_to_go_down(std::move(*server)));
    co_return 0;
  }
  const bool has_sqlite = fs::exists(data_dir / Installation::kDatabaseFile);
  if (!has_sqlite && !fs::exists(data_dir / "sandboxes")) {
    print("nothing to stop: no sandbox has run in ", data_dir);
    co_return 0;
  }
  require_root("down");
  SandboxHost host{executor, std::move(node)};
  std::optional<store::Store> store;
  if (has_sqlite) {
    store.emplace(host.data_dir() / Installation::kDatabaseFile);
  } else if (!database_url.empty() && !node::has_joined(data_dir)) {
    store.emplace(database_url);
  }
  co_await finally(report_stop(host, store ? &*store : nullptr), host.worker().detach());
  co_return 0;
}

}  // namespace space::cli
