#pragma once

#include <functional>
#include <optional>

#include "http/server.hpp"
#include "http/tls.hpp"
#include "rpc/peer.hpp"

namespace space::rpc {

// A call that has been received over the network.
struct Incoming {
  std::string name;
  json::value body;
  std::string caller;  // The name in the caller's certificate, or "" if it presented none.
  std::optional<int64_t> term;
  http::Exchange& exchange;

  // Replies with the result of `work`. Cancels `work` if the caller disconnects.
  Task<> reply(Task<json::value> work) const;
  // Instead of replying, upgrades the connection to a raw byte stream and returns the stream.
  Task<Stream*> accept_tunnel(json::value greeting) const;
};

struct Service {
  std::function<Task<>(const Incoming&)> handle;
  std::function<bool()> is_ready;
};

// Serves calls until cancelled. Also serves /healthz and /readyz, without authentication.
Task<> serve(Listener& listener, const http::PrivateTls& tls, Service service);

}  // namespace space::rpc
