#pragma once

#include <map>
#include <memory>

#include "guest/profile.hpp"
#include "guest/watcher.hpp"
#include "protocol/channel.hpp"

namespace space::guest {

// Serves the calls that watch files. An unnamed watch streams its events on the call's connection.
// A named watch buffers them until the host polls.
class WatchService {
 public:
  WatchService(const Profile& profile, TaskGroup& tasks) : profile_(profile), tasks_(tasks) {}

  Task<> serve(protocol::Channel& channel, protocol::Watch request);
  Task<> serve(protocol::Channel& channel, protocol::PollWatch request);

 private:
  struct ActiveWatch;
  static Task<> buffer_events(std::shared_ptr<ActiveWatch> watch);

  const Profile& profile_;
  TaskGroup& tasks_;
  std::map<std::string, std::shared_ptr<ActiveWatch>> named_watches_;
};

}  // namespace space::guest
