#pragma once

#include <map>
#include <memory>

#include "base/async.hpp"

namespace space::node {

// A reference that marks something, such as a file, as in use for as long as any copy of the
// reference exists. Its semaphore is the mutex for changing that thing.
using Hold = std::shared_ptr<Semaphore>;

// Hands out a Hold for each name, and tells which names are in use. Holders of the same name share
// one semaphore.
template <class Name>
class InUse {
 public:
  Hold hold(const Name& name) {
    std::erase_if(holds_, [](const auto& entry) { return entry.second.expired(); });
    Hold held = holds_[name].lock();
    if (!held) holds_[name] = held = std::make_shared<Semaphore>(1);
    return held;
  }

  bool is_held(const Name& name) const {
    return holds_.contains(name) && !holds_.at(name).expired();
  }

 private:
  std::map<Name, std::weak_ptr<Semaphore>> holds_;
};

}  // namespace space::node
