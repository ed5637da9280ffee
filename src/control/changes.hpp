#pragma once

#include <map>

#include "base/async.hpp"
#include "model/ids.hpp"

namespace space::control {

// Tells waiters that something about a sandbox, or one of its operations, has been committed.
class Changes {
 public:
  // Start watching before reading the store, so that no change can fall between the two.
  class Watch {
   public:
    Watch(Changes& changes, const SandboxId& id)
        : changes_(changes), entry_(changes.watches_.emplace(id, this)) {}
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch() { changes_.watches_.erase(entry_); }

    // Returns once there has been a change since the last call.
    Task<> next() {
      while (!std::exchange(changed_, false)) co_await notifier_.wait();
    }

   private:
    friend class Changes;
    Changes& changes_;
    std::multimap<SandboxId, Watch*>::iterator entry_;
    bool changed_ = false;
    Notifier notifier_;
  };

  void publish(const SandboxId& id) {
    for (auto [entry, end] = watches_.equal_range(id); entry != end; ++entry) {
      entry->second->changed_ = true;
      entry->second->notifier_.notify_all();
    }
  }

 private:
  std::multimap<SandboxId, Watch*> watches_;
};

}  // namespace space::control
