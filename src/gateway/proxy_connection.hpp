#pragma once

#include "gateway/protocol_sniff.hpp"
#include "gateway/sandbox_egress.hpp"

namespace space::gateway {

// One outbound TCP connection of a guest. The upstream connection is opened as late as possible, so
// that a server that is not allowed receives nothing.
class ProxyConnection {
 public:
  ProxyConnection(SandboxEgress& egress, Stream guest_side);

  Task<> run();

  // The following are for protocol handlers, such as `relay_http`.
  SandboxEgress& egress() { return egress_; }
  Stream& guest() { return guest_; }
  const Flow& flow() const { return flow_; }
  bool is_intercepted() const { return intercepted_; }
  // Decides whether the connection may be used for the host `name`, and logs the decision unless it
  // only allows the same name again. An allowed connection is cut later if a change of the rules
  // denies that name.
  EgressDecision admit(Protocol protocol, std::optional<std::string> name);
  void log_denial(Protocol protocol, const std::string& name, const EgressDecision& why);
  void log_error(const Error& error);
  // Returns the upstream connection, and opens it if necessary. If the guest's TLS is intercepted,
  // the upstream connection uses TLS with a verified certificate.
  Task<Stream*> upstream();

  void drop_upstream() { upstream_.reset(); }
  // These write to one side, count the bytes and apply the sandbox's bandwidth limit.
  Task<> send_upstream(std::string_view bytes);
  Task<> send_to_guest(std::string_view bytes);
  // Copies data in both directions until both have ended. A half-close is forwarded.
  Task<> relay();

 private:
  enum class Direction : uint8_t { to_upstream, to_guest };

  Task<> route();
  Task<> until_forbidden();
  EgressDecision recheck_rules();
  Task<> sniff_protocol();
  Task<bool> upstream_speaks_first(Task<> timeout);
  Task<> route_tls(std::string server_name);
  Task<> route_other(const EgressDecision& by_address);
  Task<> copy(Stream& from, Direction direction, int& directions_open);
  void abort();

  SandboxEgress& egress_;
  Stream guest_;
  std::optional<Stream> upstream_;
  Flow flow_;
  SandboxEgress::Entry entry_;  // The log entry of the last name that was admitted.
  ReadBuffer first_bytes_;
  ProtocolSniff sniffed_;
  bool intercepted_ = false;
  // True if the traffic is relayed without a search for its host name, because its address alone
  // allowed it.
  bool is_uninspected_ = false;
};

}  // namespace space::gateway
