#pragma once

#include "protocol/channel.hpp"

namespace space::guest {

inline Task<> send_heartbeats(protocol::Channel& channel) {
  for (;;) {
    co_await sleep_for(protocol::kHeartbeatInterval);
    co_await channel.send(protocol::Heartbeat{});
  }
}

// Tells the host that we are alive while `work`, which must not send, goes on. Cancels it if the
// host has gone.
inline Task<> with_heartbeats(protocol::Channel& channel, Task<> work) {
  return race(std::move(work), send_heartbeats(channel));
}

}  // namespace space::guest
