#pragma once

#include <set>

#include "guest/docker/bridges.hpp"
#include "guest/docker/container.hpp"
#include "guest/process_table.hpp"

namespace space::guest::docker {

// Runs the image's Docker daemon, and takes its containers through gVisor's snapshots.
//
// gVisor restores only the guest's first network namespace, and may hang if another had a TCP
// connection. So a container with a network of its own is stopped before a snapshot, and started
// again afterwards with the files that it had. A VM needs none of that.
class Service {
 public:
  Service(Kernel kernel, ProcessTable& processes, TaskGroup& tasks)
      : kernel_(kernel), processes_(processes), tasks_(tasks) {}

  // Starts the daemon in the background.
  void start(const protocol::Identity& identity);
  // Returns once the daemon answers or has failed, and has restarted any stopped containers.
  Task<> until_settled();
  // Notes what a restore would lose. Returns why a snapshot is impossible now, or "".
  std::string prepare_freeze();
  enum class After : uint8_t { pause, restore };
  void resume(After after);

  Task<> serve(protocol::Channel& channel, protocol::StopContainers request);
  Task<> serve(protocol::Channel& channel, protocol::AwaitContainers request);

 private:
  void in_background(Task<> work);
  Task<> run_counted(Task<> work);
  Task<> start_daemon(protocol::Identity identity);
  Task<> until_daemon_answers();
  Task<> stop_containers();
  Task<> take_over_removal(const std::vector<Container>& running);
  Task<> restart_containers();
  Task<> remove_on_exit(Container container);

  Kernel kernel_;
  ProcessTable& processes_;
  TaskGroup& tasks_;
  std::string process_id_;  // The daemon's. Empty if the sandbox runs no containers.
  std::string failure_;     // Why the daemon did not start.
  std::optional<Bridges> bridges_;
  std::vector<Container> stopped_;
  // The containers with --rm whose removal is now up to the agent.
  std::set<std::string> to_remove_;
  std::vector<protocol::RestartedContainer> restarted_;
  int background_tasks_ = 0;
  Notifier changed_;
};

}  // namespace space::guest::docker
