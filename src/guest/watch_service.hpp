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
  struct Kept;
  static Task<> gather(std::shared_ptr<Kept> kept);

  const Profile& profile_;
  TaskGroup& tasks_;
  std::map<std::string, std::shared_ptr<Kept>> kept_;
};

}  // namespace space::guest
