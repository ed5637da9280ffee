#pragma once

#include <map>
#include <memory>

#include "guest/profile.hpp"
#include "guest/watcher.hpp"
#include "protocol/channel.hpp"

namespace space::guest {

// Watches that stream their events, and those that keep them until they are asked.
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
