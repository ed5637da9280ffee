#pragma once

#include <vector>

#include "base/async.hpp"

namespace space::guest::docker {

// What it takes to stop a running container, and to start it again.
struct Container {
  std::string id;
  std::string name;
  std::string started_at;
  pid_t pid = 0;
  size_t links = 0;  // One for each network that it is on.
  bool shares_our_network = false;
  bool has_own_stop_signal = false;
  bool is_paused = false;
  bool is_removed_on_exit = false;    // It was started with --rm.
  bool needs_healthy_others = false;  // Compose started it only once another service was healthy.

  // Returns the running containers, in the order in which they started.
  static Task<std::vector<Container>> list();

  // Returns whether it would be in vain to ask the container to stop.
  bool needs_killing() const;
  Task<> stop() const;
  Task<> start() const;
  // Returns at once if the container has no health check, or has passed or failed it.
  Task<> until_health_is_known() const;
  // Makes a daemon that starts later forget the --rm. No daemon may be running.
  void disable_removal() const;
  // Does what --rm does.
  Task<> remove_on_exit() const;
};

}  // namespace space::guest::docker
