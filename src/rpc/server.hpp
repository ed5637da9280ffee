#pragma once

#include <functional>
#include <optional>

#include "http/server.hpp"
#include "http/tls.hpp"
#include "rpc/peer.hpp"

namespace space::rpc {

// One call, as it has come over the network.
struct Incoming {
  std::string name;
  json::value body;
  std::string caller;  // The name in its certificate. Empty if it has shown none.
  std::optional<int64_t> term;
  http::Exchange& exchange;

  // Answers with the result of `work`, which is cancelled if the caller goes.
  Task<> reply(Task<json::value> work) const;
  // In place of a reply.
  Task<Stream*> accept_tunnel(json::value greeting) const;
};

struct Service {
  std::function<Task<>(const Incoming&)> handle;
  std::function<bool()> is_ready;
};

// Until cancelled. It also answers GET /healthz and /readyz, to anyone.
Task<> serve(Listener& listener, const http::PrivateTls& tls, Service service);

}  // namespace space::rpc
