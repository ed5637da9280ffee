#pragma once

#include "base/socket.hpp"
#include "gateway/messages.hpp"
#include "http/tls.hpp"
#include "model/egress_rules.hpp"

namespace space::gateway {

// "http://[USER:PASSWORD@]HOST[:PORT]", taken apart.
struct Proxy {
  std::string url;  // Without the login.
  std::string authorization;

  static Proxy parse(std::string_view text);
};

// The node's own network, as all sandboxes share it.
class UpstreamDialer {
 public:
  explicit UpstreamDialer(Settings settings);

  const Settings& settings() const { return settings_; }
  const http::Tls& tls() const { return tls_; }
  const PlatformPolicy& platform_policy();
  // From the host's resolver settings, as they are now.
  std::vector<Address> name_servers() const;
  // Through the operator's proxy, if there is one and the address is not in a range that was
  // opened.
  Task<Stream> dial(Flow flow);

 private:
  Task<Stream> tunnel(std::string target) const;

  Settings settings_;
  std::optional<Proxy> proxy_;
  http::Tls tls_;
  PlatformPolicy platform_policy_;
  std::chrono::steady_clock::time_point addresses_read_at_;
};

// So that a peer that has vanished is noticed within minutes.
void enable_tcp_keepalive(int socket);

}  // namespace space::gateway
