#pragma once

#include <map>

#include "control/bus.hpp"
#include "model/ids.hpp"

namespace space::control {

// Tells waiters that something about a sandbox, or one of its operations, has been committed.
class ChangeNotifier {
 public:
  // Start watching before reading the store, so that no change can fall between the two.
  class Watch {
   public:
    Watch(ChangeNotifier& changes, const SandboxId& id)
        : changes_(changes), entry_(changes.watches_.emplace(id, this)) {}
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch() { changes_.watches_.erase(entry_); }

    // Returns once there has been a change since the last call.
    Task<> next() {
      while (!std::exchange(changed_, false)) co_await notifier_.wait();
    }

    void notify() {
      changed_ = true;
      notifier_.notify_all();
    }

   private:
    ChangeNotifier& changes_;
    std::multimap<SandboxId, Watch*>::iterator entry_;
    bool changed_ = false;
    Notifier notifier_;
  };

  explicit ChangeNotifier(Bus& bus)
      : bus_(bus),
        on_changed_(bus.listen(
            Topic::changed,
            [this](std::string_view id) { notify(watches_.equal_range(SandboxId::parse(id))); })),
        on_missed_(notify_all_on(Topic::missed)),
        on_revoked_(notify_all_on(Topic::revoked)) {}

  void publish(const SandboxId& id) { bus_.send(Topic::changed, id.str()); }
  // And the reconciler has something to do about it.
  void publish_work(const SandboxId& id) {
    publish(id);
    bus_.send(Topic::work, id.str());
  }
  // A key or a login has ended, which may concern any sandbox.
  void publish_revocation() { bus_.send(Topic::revoked); }

 private:
  using Watches = std::multimap<SandboxId, Watch*>;

  static void notify(std::pair<Watches::iterator, Watches::iterator> range) {
    for (auto [entry, end] = range; entry != end; ++entry) entry->second->notify();
  }

  Bus::Subscription notify_all_on(Topic topic) {
    return bus_.listen(topic,
                       [this](std::string_view) { notify({watches_.begin(), watches_.end()}); });
  }

  Bus& bus_;
  Watches watches_;
  Bus::Subscription on_changed_;
  Bus::Subscription on_missed_;
  Bus::Subscription on_revoked_;
};

// Whether it says only that the database or a node is away, and nothing of the work itself.
inline bool is_outage(const Error& error) {
  return error.has_reason("database_unavailable") || error.has_reason("node_unreachable");
}

// Returns once `holds` is true of the store, which is asked again after each change and outage.
// It is not asked before the next change, so start `watch` before reading the store yourself.
template <class Store, class Condition>
Task<> until_changed_to(Store& store, ChangeNotifier::Watch& watch, Condition holds) {
  for (;;) {
    co_await watch.next();
    try {
      if (co_await store.read(holds)) co_return;
    } catch (const Error& error) {
      if (!is_outage(error)) throw;
    }
  }
}

// The same, and it asks at once.
template <class Store, class Condition>
Task<> until_stored(Store& store, ChangeNotifier& changes, SandboxId id, Condition holds) {
  ChangeNotifier::Watch watch{changes, id};
  watch.notify();
  co_await until_changed_to(store, watch, std::move(holds));
}

}  // namespace space::control
