#pragma once

#include <vector>

#include "base/async.hpp"
#include "runtime/host/sandbox_netns.hpp"

namespace space::node {

// Links made ahead of time, since making namespaces is the slowest part of a launch that is ours.
// None is ever used twice.
class NetnsPool {
 public:
  // Makes one now if there is none.
  Task<runtime::SandboxNetns> take(runtime::NetDevice kind);
  // Replaces those that were taken, once launches have stopped for a moment.
  Task<> run();

 private:
  runtime::NetDevice kind_ = runtime::NetDevice::tap;
  std::vector<runtime::SandboxNetns> spares_;
  Time last_taken_;
  Notifier taken_;
};

}  // namespace space::node
