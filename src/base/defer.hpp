#pragma once

#include <utility>

namespace space {

// Runs an action, which must not throw, when the scope ends.
template <class Action>
class Defer {
 public:
  explicit Defer(Action action) : action_(std::move(action)) {}
  Defer(const Defer&) = delete;
  Defer& operator=(const Defer&) = delete;
  ~Defer() { action_(); }

 private:
  Action action_;
};

}  // namespace space
