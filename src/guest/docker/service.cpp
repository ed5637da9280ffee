#include "guest/docker/service.hpp"

#include <algorithm>
#include <csignal>

#include "base/defer.hpp"
#include "base/log.hpp"
#include "guest/apps.hpp"
#include "guest/docker/api.hpp"
#include "guest/docker/daemon.hpp"
#include "guest/heartbeats.hpp"

namespace space::guest::docker {
namespace {

constexpr Duration kDaemonTimeout = 5min;
constexpr Duration kHealthTimeout = 1min;
constexpr const char* kNetworkInUse =
    "gVisor cannot save the network of a build step, or of a container that is just starting: try "
    "again when that is done";

std::string end_of_output(Process& process) {
  std::string tail;
  for (OutputLog::Reader reader{process.log(), 0}; !reader.at_end();)
    add_to_tail(tail, reader.next().data, kKiB);
  return cat(trim(tail));
}

Task<bool> is_daemon_up() {
  try {
    co_await ask("GET", "/_ping");
    co_return true;
  } catch (const Error&) {
    co_return false;
  }
}

Task<> stop_all(std::span<const Container> containers) {
  if (containers.empty()) co_return;
  co_await both(containers[0].stop(), stop_all(containers.subspan(1)));
}

Task<> until_healthy(std::span<const Container> containers) {
  for (const Container& container : containers) co_await container.until_health_is_known();
}

}  // namespace

// The task counts from now, and not from when it first runs, so that no call can overtake it.
void Service::in_background(Task<> work) {
  ++background_tasks_;
  tasks_.spawn("Docker", run_counted(std::move(work)));
}

Task<> Service::run_counted(Task<> work) {
  const Defer done{[this] {
    --background_tasks_;
    changed_.notify_all();
  }};
  co_await std::move(work);
}

Task<> Service::until_settled() {
  return changed_.until([this] { return background_tasks_ == 0; });
}

void Service::start(const protocol::Identity& identity) { in_background(start_daemon(identity)); }

Task<> Service::start_daemon(protocol::Identity identity) {
  try {
    const protocol::App daemon = prepare_daemon(kernel_, identity);
    process_id_ = protocol::app_process_id(daemon.name);
    tasks_.spawn(daemon.name, supervise(processes_, daemon));
    co_await with_deadline(kDaemonTimeout, "it", until_daemon_answers());
  } catch (...) {
    failure_ = cat("Docker did not start: ", Error::from().what());
  }
}

// Polls, since the daemon announces that it is ready only to systemd.
Task<> Service::until_daemon_answers() {
  const std::shared_ptr<Process> earlier = processes_.find(process_id_);
  while (!co_await is_daemon_up()) {
    const std::shared_ptr<Process> daemon = processes_.find(process_id_);
    if (daemon && daemon != earlier && daemon->outcome())
      throw Error(Code::failed_precondition, end_of_output(*daemon));
    co_await sleep_for(20ms);
  }
}

std::string Service::prepare_freeze() {
  if (kernel_ != Kernel::gvisor || process_id_.empty()) return {};
  try {
    bridges_ = Bridges::capture();
    if (count_veth_devices() == 0) return {};
  } catch (const Error& error) {
    return cat("Docker's networks cannot be saved: ", error.what());
  }
  return kNetworkInUse;
}

void Service::resume(After after) {
  const std::optional<Bridges> bridges = std::exchange(bridges_, std::nullopt);
  try {
    if (bridges && after == After::restore) bridges->restore();
  } catch (const Error& error) {
    log::warn(error.what());  // The containers then fail to start, and report that.
  }
  restarted_.clear();
  if (!stopped_.empty()) in_background(restart_containers());
}

Task<> Service::serve(protocol::Channel& channel, protocol::StopContainers /*request*/) {
  try {
    co_await with_heartbeats(channel, stop_containers());
  } catch (const Error& error) {
    throw Error(Code::failed_precondition, "Docker did not stop its containers: ", error.what())
        .with_errno(EBUSY);
  }
  co_await channel.finish(protocol::Ok{});
}

Task<> Service::stop_containers() {
  co_await until_settled();
  if (!co_await is_daemon_up()) co_return;
  std::vector<Container> running = co_await Container::list();
  size_t links = 0;
  for (const Container& container : running) links += container.links;
  // The snapshot will be refused, so nothing should be restarted for it.
  if (count_veth_devices() > links) co_return;
  const bool restarts_daemon = std::ranges::any_of(running, [](const Container& container) {
    return container.is_removed_on_exit && !container.shares_our_network;
  });
  // Those on the guest's own network live on, unless the daemon restarts, which stops them all.
  if (!restarts_daemon) std::erase_if(running, std::mem_fn(&Container::shares_our_network));
  if (running.empty()) co_return;
  stopped_.insert(stopped_.end(), running.begin(), running.end());
  changed_.notify_all();
  if (restarts_daemon) co_await take_over_removal(running);
  co_await stop_all(running);
}

// The daemon deletes a container with --rm as soon as it stops, and has no call to change that. So
// the setting is changed on disk, between two runs of the daemon.
Task<> Service::take_over_removal(const std::vector<Container>& running) {
  const std::shared_ptr<Process> daemon = processes_.find(process_id_);
  if (!daemon || daemon->outcome())
    throw Error(Code::failed_precondition, "a container with --rm would be lost: stop it first");
  co_await daemon->signal_leader(SIGKILL);
  co_await daemon->changed().until([&] { return daemon->outcome().has_value(); });
  for (const Container& container : running) {
    // The next daemon would first wait for it to stop.
    if (container.needs_killing()) ::kill(container.pid, SIGKILL);
    if (!container.is_removed_on_exit) continue;
    container.disable_removal();
    to_remove_.insert(container.id);
  }
  co_await with_deadline(kDaemonTimeout, "restarting the daemon", until_daemon_answers());
}

Task<> Service::restart_containers() {
  const std::vector<Container> containers = std::exchange(stopped_, {});
  for (size_t index = 0; index < containers.size(); ++index) {
    const Container& container = containers[index];
    std::string error;
    try {
      if (container.needs_healthy_others)
        co_await finishes_within(kHealthTimeout, until_healthy(std::span{containers}.first(index)));
      co_await container.start();
      if (to_remove_.contains(container.id)) tasks_.spawn("--rm", remove_on_exit(container));
    } catch (...) {
      error = Error::from().what();
    }
    restarted_.push_back({container.name, error});
  }
}

// An exit for another snapshot must not count.
Task<> Service::remove_on_exit(Container container) {
  const auto is_stopped_by_us = [&] {
    return std::ranges::count(stopped_, container.id, &Container::id) > 0;
  };
  co_await race(container.remove_on_exit(), changed_.until(is_stopped_by_us));
  if (!is_stopped_by_us()) to_remove_.erase(container.id);
}

Task<> Service::serve(protocol::Channel& channel, protocol::AwaitContainers /*request*/) {
  co_await with_heartbeats(channel, until_settled());
  if (!failure_.empty() && !co_await is_daemon_up())
    throw Error(Code::failed_precondition, failure_).with_errno(EBUSY);
  for (const protocol::RestartedContainer& container : restarted_) channel.queue(container);
  co_await channel.finish(protocol::Ok{});
}

}  // namespace space::guest::docker
