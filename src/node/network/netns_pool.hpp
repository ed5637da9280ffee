#pragma once

#include <vector>

#include "base/async.hpp"
#include "runtime/host/sandbox_netns.hpp"

namespace space::node {

// A few network namespaces that are created ahead of time, because creating one is the slowest part
// of a launch apart from the engine itself. A namespace is never reused.
class NetnsPool {
 public:
  // Returns a namespace from the pool, or creates one if the pool is empty.
  Task<runtime::SandboxNetns> take(runtime::NetDevice kind);
  // The background loop that refills the pool, whenever there has been no launch for a moment.
  Task<> run();

 private:
  runtime::NetDevice kind_ = runtime::NetDevice::tap;
  std::vector<runtime::SandboxNetns> spares_;
  Time last_taken_;
  Notifier taken_;
};

}  // namespace space::node
