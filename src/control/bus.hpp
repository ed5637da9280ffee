#pragma once

#include <functional>
#include <list>
#include <utility>

#include "base/async.hpp"
#include "base/enums.hpp"
#include "base/guard.hpp"
#include "store/broadcast.hpp"

namespace space::control {

// Each says only that the store has something new. The payload is a sandbox's id, unless noted.
BOOST_DEFINE_FIXED_ENUM_CLASS(
    Topic, uint8_t, changed,
    work,       // For the reconciler.
    node,       // Whose id this is has been lost, is back, or is to be drained.
    snapshots,  // These three have garbage, and no payload.
    images, volumes, pools,
    demand,   // A create, as Stock::Order in JSON.
    revoked,  // A key or a login has ended. No payload.
    missed)   // Any of the others may have been.

// News within a server, and with a Broadcast, among all that share its database.
class Bus {
 public:
  using Listener = std::function<void(std::string_view payload)>;
  using Subscription = Guard;

  explicit Bus(store::Broadcast* broadcast = nullptr) : broadcast_(broadcast) {}

  void send(Topic topic, std::string_view payload = {});
  // Until the result is dropped. A listener must not subscribe or drop one.
  [[nodiscard]] Subscription listen(Topic topic, Listener listener);
  Task<> run();

 private:
  void deliver(Topic topic, std::string_view payload);
  Task<> receive();
  Task<> announce_missed_periodically();

  store::Broadcast* broadcast_;
  std::list<std::pair<Topic, Listener>> listeners_;
};

}  // namespace space::control
