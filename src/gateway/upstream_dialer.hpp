#pragma once

#include "base/socket.hpp"
#include "gateway/messages.hpp"
#include "http/tls.hpp"
#include "model/egress_rules.hpp"

namespace space::gateway {

// The operator's HTTP proxy, parsed from "http://[USER:PASSWORD@]HOST[:PORT]".
struct Proxy {
  std::string url;  // Without the user name and password.
  std::string authorization;

  static Proxy parse(std::string_view text);
};

// Opens connections from the node's network to upstream servers. All sandboxes share one dialer.
class UpstreamDialer {
 public:
  explicit UpstreamDialer(Settings settings);

  const Settings& settings() const { return settings_; }
  const http::Tls& tls() const { return tls_; }
  const PlatformPolicy& platform_policy();
  // Returns the first three name servers in the file `Settings::resolv_conf`, which is read again
  // on every call.
  std::vector<Address> name_servers() const;
  // Connects to the flow's destination. The connection goes through the operator's proxy if there
  // is one, unless the address is in one of `Settings::opened_ranges`, the private ranges that
  // --egress-allow-private lists.
  Task<Stream> dial(Flow flow);

 private:
  Task<Stream> tunnel(std::string target) const;

  Settings settings_;
  std::optional<Proxy> proxy_;
  http::Tls tls_;
  PlatformPolicy platform_policy_;
  std::chrono::steady_clock::time_point addresses_read_at_;
};

// Enables TCP keepalive, so that a peer that has vanished is noticed within minutes.
void enable_tcp_keepalive(int socket);

}  // namespace space::gateway
