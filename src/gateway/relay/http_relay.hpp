#pragma once

#include "gateway/relay/origin.hpp"

namespace space::gateway {

// Returns the name in the Host header, "" if the Host is an IP address or missing, or nullopt for
// an invalid Host, a request that is meant for a proxy, or an ambiguous request that could be used
// for smuggling. Sets `port_matches` to whether the Host names `port` or no port.
std::optional<std::string> host_of(const http::Request& request, int64_t port, bool& port_matches);

// Answers the requests of one guest connection. Each is checked against the policy, and is then
// answered from a recording, from the cache, or by its site, with credentials added. Every message
// is parsed and serialized again, so a site cannot read it differently from the gateway.
class HttpRelay {
 public:
  // `http2_tasks` is null for a guest that speaks HTTP/1.
  HttpRelay(ProxyConnection& connection, TaskGroup* http2_tasks)
      : connection_(connection), origin_(connection, http2_tasks) {}

  // Returns false if the answer is the gateway's own refusal. Throws if the guest must instead see
  // its connection or stream break.
  Task<bool> serve(http::Request request, RequestBody& body, GuestResponder& guest);
  Task<> refuse_malformed(std::string problem, Responder& guest);
  void share_idle_links() { origin_.share_idle_links(); }

 private:
  struct Refusal {
    int status;
    std::string text;
  };
  // A request that the policy allows.
  struct Admitted {
    http::Request request;
    Flow flow;
    std::string url;
    bool port_matches = false;
  };

  Protocol protocol() const;
  Refusal deny(int status, const std::string& host, std::string why);
  static Task<> refuse(Refusal refusal, Responder& guest);
  Task<std::optional<Refusal>> answer(http::Request request, RequestBody& body, Responder& guest);
  std::optional<Refusal> admit(Admitted& call, const std::string& host);
  std::optional<Refusal> inject_credentials(Admitted& call);
  Task<> fetch(Admitted& call, RequestBody& body, Responder& responder);

  ProxyConnection& connection_;
  Origin origin_;
};

}  // namespace space::gateway
