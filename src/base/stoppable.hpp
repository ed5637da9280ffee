// Blocking work that ends early when the task that waits for it is cancelled.
#pragma once

#include <stop_token>

#include "base/async.hpp"
#include "base/defer.hpp"

namespace space {

inline Task<> request_stop_when_cancelled(std::stop_source source) {
  const Defer stop{[&] { source.request_stop(); }};
  co_await sleep_forever();
}

// Runs `work` off the event loop. Cancelling the waiting task requests a stop through the token,
// and then still waits for `work` to return or throw.
inline Task<> offload_stoppable(std::function<void(const std::stop_token&)> work) {
  const std::stop_source source;
  co_await race(run_blocking([&] { work(source.get_token()); }),
                request_stop_when_cancelled(source));
}

}  // namespace space
