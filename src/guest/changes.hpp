#pragma once

#include "guest/profile.hpp"
#include "protocol/channel.hpp"

namespace space::guest {

// Serves the calls that record which files have changed. Recording is off until the host turns it
// on, and the list has a size limit.
class ChangeTracker {
 public:
  ChangeTracker(const Profile& profile, TaskGroup& tasks) : profile_(profile), tasks_(tasks) {}

  Task<> serve(protocol::Channel& channel, protocol::TrackChanges request);
  Task<> serve(protocol::Channel& channel, protocol::ListChanges request);

 private:
  class Journal;

  const Profile& profile_;
  TaskGroup& tasks_;
  std::shared_ptr<Journal> journal_;
};

}  // namespace space::guest
