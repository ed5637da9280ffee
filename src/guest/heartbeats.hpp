#pragma once

#include "protocol/channel.hpp"

namespace space::guest {

inline Task<> send_heartbeats(protocol::Channel& channel) {
  for (;;) {
    co_await sleep_for(protocol::kHeartbeatInterval);
    co_await channel.send(protocol::Heartbeat{});
  }
}

// Runs `work`, and sends heartbeats meanwhile so that the host does not time out the call. `work`
// must not send on the channel. It is cancelled if a heartbeat finds that the host has
// disconnected.
inline Task<> with_heartbeats(protocol::Channel& channel, Task<> work) {
  return race(std::move(work), send_heartbeats(channel));
}

}  // namespace space::guest
