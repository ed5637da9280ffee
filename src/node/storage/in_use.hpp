#pragma once

#include <map>
#include <memory>

#include "base/async.hpp"

namespace space::node {

// Which files are in use. One stays for as long as anyone has its hold, which is also the lock for
// changing it.
using Hold = std::shared_ptr<Semaphore>;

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
