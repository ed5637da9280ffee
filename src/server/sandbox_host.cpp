#include "server/sandbox_host.hpp"

#include <sys/mman.h>

#include "base/ballast.hpp"
#include "base/log.hpp"
#include "control/reconcile/shutdown.hpp"
#include "node/lease/lease_client.hpp"
#include "server/role_setup.hpp"

namespace space::server {

namespace {

std::string count_sandboxes(size_t count) {
  return cat(count, count == 1 ? " sandbox" : " sandboxes");
}

Error left_running_error(const std::vector<SandboxId>& running, const node::SuspendReport& report) {
  constexpr size_t kMaxListed = 10;
  std::string list;
  for (size_t i = 0; i < std::min(running.size(), kMaxListed); ++i) {
    const auto why = report.failures.find(running[i]);
    list +=
        cat("\n  ", running[i], ": ",
            why == report.failures.end() ? "only a running server can suspend it" : why->second);
  }
  return Error(
      Code::failed_precondition, "suspended ", count_sandboxes(report.suspended), ", and left ",
      running.size(), " running with no server:", list,
      "\nStart the server and try again, or end their processes with `sudo space down --stop`");
}

// Drops the resident pages of data that is embedded in the `space` binary. The kernel reads them
// from the file again if they are needed.
void release_pages(std::string_view embedded) {
  constexpr size_t kPage = 4 * kKiB;
  void* start = const_cast<char*>(embedded.data());
  if (size_t size = embedded.size(); std::align(kPage, kPage, start, size) != nullptr)
    ::madvise(start, size - size % kPage, MADV_DONTNEED);
}

}  // namespace

SandboxHost::SandboxHost(const Executor& executor, NodeOptions options)
    : executor_(executor), lock_(options.node.data_dir), options_(std::move(options)) {
  options_.node.data_dir = lock_.path();
  raise_open_file_limit();
  draw_on_ballast(data_dir(), 16 * kMiB);
}

node::NodeCore& SandboxHost::core() {
  return core_ ? *core_ : core_.emplace(executor_, options_.node);
}

node::Engines& SandboxHost::load_engines() {
  return engines_
             ? *engines_
             : engines_.emplace(core().table, core().launcher, options_.engines, options_.agent);
}

Task<runtime::Runtime*> SandboxHost::choose_engine() {
  runtime::Runtime* runtime = co_await load_engines().choose(options_.engine);
  release_pages(options_.agent);
  if (runtime->traits().isolation == runtime::Isolation::none)
    log::warn(
        "emulation is slow and is no security boundary: do not run untrusted code on this server");
  co_return runtime;
}

Task<> SandboxHost::serve(Task<> work, store::Store* store) {
  co_await finally(serve_then_stop(std::move(work), store), detach());
  if (down_client_) co_await down_client_->write(down_report_);
}

Task<> SandboxHost::serve_then_stop(Task<> work, store::Store* store) {
  co_await race(race(until_signal(), until_down()), std::move(work));
  if (!down_client_) co_return;
  try {
    down_report_ = co_await shut_down_sandboxes(store, down_mode_);
  } catch (const Error& error) {
    down_report_ = cat(kFailurePrefix, error.what());
  }
  log::info(down_report_);
}

Task<std::string> SandboxHost::shut_down_sandboxes(store::Store* store, DownMode mode) {
  // The watchdog process is not started here, because it would freeze a sandbox in the middle of
  // its snapshot. This process checks for memory and disk pressure itself.
  const node::Watchdog idle_watchdog = watchdog();
  node::PressureMonitor pressure{core(), idle_watchdog};
  std::optional<std::string> report;
  co_await race(store_result(end_sandboxes(store, mode, pressure), report),
                pressure.check_periodically());
  co_return report.value();
}

Task<std::string> SandboxHost::end_sandboxes(store::Store* store, DownMode mode,
                                             node::PressureMonitor& pressure) {
  node::SuspendReport report = suspend_report_.value_or(node::SuspendReport{});
  if (mode == DownMode::suspend && !suspend_report_ && store != nullptr)
    co_await control::suspend_without_server(*store, core(), load_engines(), pressure, report);
  const std::vector<SandboxId> running = co_await control::end_unused_machines(store, core().table);
  // Flush the guests' file systems even if they are left running, since the host may be about to
  // shut down.
  const std::vector<SandboxId> unflushed =
      co_await control::flush_machines(store, core(), pressure, running);
  if (mode == DownMode::stop) {
    co_await control::stop_machines(store, core().table, running);
    if (!unflushed.empty())
      throw Error(Code::no_capacity, "stopped ", count_sandboxes(running.size()), ", of which ",
                  unflushed.size(),
                  " were frozen and have lost the writes that they had not synced, among them ",
                  unflushed[0]);
    co_return "stopped " + count_sandboxes(running.size());
  }
  if (!running.empty()) throw left_running_error(running, report);
  co_return "suspended " + count_sandboxes(report.suspended);
}

node::Watchdog SandboxHost::watchdog() {
  return {data_dir(), core().cgroup, core().memory.total_mib()};
}

Task<> SandboxHost::detach() {
  watchdog().stop_if_no_sandboxes();
  co_await core().detach();
}

Task<> SandboxHost::until_signal() {
  co_await signals_.next();
  log::info("exiting; sandboxes keep running until `space down`, and the next server adopts them");
}

Task<> SandboxHost::until_down() {
  Listener listener = listen_on_control_socket(data_dir());
  for (;;) {
    Stream client = co_await listener.accept();
    std::string request(kStopRequest.size(), '\0');
    std::optional<size_t> got;
    co_await finishes_within(1s, store_result(client.read_some(request), got));
    if (request != kSuspendRequest && request != kStopRequest) continue;
    down_mode_ = request == kStopRequest ? DownMode::stop : DownMode::suspend;
    if (down_mode_ == DownMode::suspend && suspend_handler_)
      suspend_report_ = co_await suspend_handler_();
    down_client_ = std::move(client);
    co_return;
  }
}

}  // namespace space::server
