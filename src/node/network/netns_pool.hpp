#pragma once

#include <vector>

#include "base/async.hpp"
#include "runtime/host/sandbox_netns.hpp"

namespace space::worker {

// Links made ahead of time, since making namespaces is the slowest part of a launch that is ours.
// None is ever used twice.
class SpareLinks {
 public:
  // Makes one now if there is none.
  Task<runtime::Link> take(runtime::LinkKind kind);
  // Replaces those that were taken, once launches have stopped for a moment.
  Task<> run();

 private:
  runtime::LinkKind kind_ = runtime::LinkKind::tap;
  std::vector<runtime::Link> spares_;
  Time last_taken_;
  Notifier taken_;
};

}  // namespace space::worker
