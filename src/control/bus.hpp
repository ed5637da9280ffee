#pragma once

#include <functional>
#include <list>
#include <utility>

#include "base/async.hpp"
#include "base/enums.hpp"
#include "base/guard.hpp"
#include "store/broadcast.hpp"

namespace space::control {

// The kinds of message on the bus. Except for `demand`, a message is only a hint that the store has
// something new to read. Its payload is a sandbox's id, unless noted below.
BOOST_DEFINE_FIXED_ENUM_CLASS(
    Topic, uint8_t, changed,
    progress,   // A step has begun, or has chosen its node.
    work,       // The reconciler has something to do for the sandbox.
    node,       // A node is lost, back, draining, or changed by an admin. The payload is its id.
    snapshots,  // Snapshots may need garbage collection. No payload, as for the next three.
    images, volumes, pools,
    demand,   // A create was accepted. The payload is a WarmPoolManager::CreateEvent.
    revoked,  // An API key or a login has been revoked. No payload.
    missed)   // Messages may have been lost, so listeners should read the store again.

// Publishes messages to listeners in this server. Given a Broadcast, it also reaches every other
// server that shares the database.
class Bus {
 public:
  using Listener = std::function<void(std::string_view payload)>;
  using Subscription = Guard;

  explicit Bus(store::Broadcast* broadcast = nullptr) : broadcast_(broadcast) {}

  void send(Topic topic, std::string_view payload = {});
  // Calls `listener` for each message on `topic`, until the returned subscription is destroyed. A
  // listener must not add or remove a subscription.
  [[nodiscard]] Subscription listen(Topic topic, Listener listener);
  // Receives the messages of other servers, until cancelled.
  Task<> run();

 private:
  void deliver(Topic topic, std::string_view payload);
  Task<> receive();
  Task<> announce_missed_periodically();

  store::Broadcast* broadcast_;
  std::list<std::pair<Topic, Listener>> listeners_;
};

}  // namespace space::control
