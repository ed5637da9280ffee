#pragma once

#include <map>

#include "control/bus.hpp"
#include "model/ids.hpp"

namespace space::control {

// Wakes the tasks that wait for a committed change to a sandbox or to one of its operations.
class ChangeNotifier {
 public:
  // A subscription to one sandbox's changes. Create it before reading the store, so that a change
  // between the read and the wait is not missed.
  class Watch {
   public:
    // `outcomes` leaves out what `publish_progress` announces.
    enum class Scope : uint8_t { everything, outcomes };

    Watch(ChangeNotifier& changes, const SandboxId& id, Scope scope = Scope::everything)
        : changes_(changes), entry_(changes.watches_.emplace(id, this)), scope_(scope) {}
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch() { changes_.watches_.erase(entry_); }

    // Returns once there has been a change since the last call.
    Task<> next() {
      while (!std::exchange(changed_, false)) co_await notifier_.wait();
    }

    Scope scope() const { return scope_; }
    void notify() {
      changed_ = true;
      notifier_.notify_all();
    }

   private:
    ChangeNotifier& changes_;
    std::multimap<SandboxId, Watch*>::iterator entry_;
    Scope scope_;
    bool changed_ = false;
    Notifier notifier_;
  };

  explicit ChangeNotifier(Bus& bus)
      : bus_(bus),
        on_changed_(bus.listen(
            Topic::changed,
            [this](std::string_view id) { notify(watches_.equal_range(SandboxId::parse(id))); })),
        on_progress_(
            bus.listen(Topic::progress,
                       [this](std::string_view id) { notify_of_progress(SandboxId::parse(id)); })),
        on_missed_(notify_all_on(Topic::missed)),
        on_revoked_(notify_all_on(Topic::revoked)) {}

  void publish(const SandboxId& id) { bus_.send(Topic::changed, id.str()); }
  // Announces only that a step has begun, or has chosen its node.
  void publish_progress(const SandboxId& id) { bus_.send(Topic::progress, id.str()); }
  // Like `publish`, and also wakes the reconciler for that sandbox.
  void publish_work(const SandboxId& id) {
    publish(id);
    bus_.send(Topic::work, id.str());
  }
  // Announces that an API key or a login has been revoked. This wakes the watches of all sandboxes.
  void publish_revocation() { bus_.send(Topic::revoked); }

 private:
  using Watches = std::multimap<SandboxId, Watch*>;

  static void notify(std::pair<Watches::iterator, Watches::iterator> range) {
    for (auto [entry, end] = range; entry != end; ++entry) entry->second->notify();
  }

  void notify_of_progress(const SandboxId& id) {
    for (auto [entry, end] = watches_.equal_range(id); entry != end; ++entry) {
      if (entry->second->scope() == Watch::Scope::everything) entry->second->notify();
    }
  }

  Bus::Subscription notify_all_on(Topic topic) {
    return bus_.listen(topic,
                       [this](std::string_view) { notify({watches_.begin(), watches_.end()}); });
  }

  Bus& bus_;
  Watches watches_;
  Bus::Subscription on_changed_;
  Bus::Subscription on_progress_;
  Bus::Subscription on_missed_;
  Bus::Subscription on_revoked_;
};

// Whether the error only means that the database or a node is unreachable. Such an error says
// nothing about the work itself, which may succeed if it is retried.
inline bool is_outage(const Error& error) {
  return error.has_reason("database_unavailable") || error.has_reason("node_unreachable");
}

// Waits until `holds(records)` is true. It is checked after each change that `watch` sees, and a
// check that fails in an outage is repeated. The first check comes only after the next change, so
// create `watch` before you read the store yourself.
template <class Store, class Condition>
Task<> until_changed_to(Store& store, ChangeNotifier::Watch& watch, Condition holds) {
  for (;;) {
    co_await watch.next();
    bool must_retry = false;
    try {
      if (co_await store.look_up(holds)) co_return;
    } catch (const Error& error) {
      if (!is_outage(error)) throw;
      must_retry = true;
    }
    // No second notification may come for the change that could not be read.
    if (must_retry) {
      co_await sleep_for(1s);
      watch.notify();
    }
  }
}

// Like `until_changed_to`, but checks the condition at once as well.
template <class Store, class Condition>
Task<> until_stored(Store& store, ChangeNotifier& changes, SandboxId id, Condition holds) {
  ChangeNotifier::Watch watch{changes, id};
  watch.notify();
  co_await until_changed_to(store, watch, std::move(holds));
}

}  // namespace space::control
