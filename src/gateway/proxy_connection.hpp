#pragma once

#include "gateway/protocol_sniff.hpp"
#include "gateway/relay/fronting_guard.hpp"
#include "gateway/sandbox_egress.hpp"

namespace space::gateway {

// One outbound TCP connection of a guest. The upstream connection is opened as late as possible, so
// that a server that is not allowed receives nothing.
class ProxyConnection {
 public:
  ProxyConnection(SandboxEgress& egress, Stream guest_side);

  Task<> run();

  // The following are for protocol handlers, such as `serve_http1`.
  SandboxEgress& egress() { return egress_; }
  Stream& guest() { return guest_; }
  const Flow& flow() const { return flow_; }
  bool is_intercepted() const { return intercepted_; }
  // Call this before `admit`. A program may have an address from before a fork or a restart, or
  // from elsewhere. If `name` is allowed, this looks it up, and directs the connection to what DNS
  // gives.
  Task<> locate(const std::string& name);
  // Decides whether the connection may be used for the host `name`, and logs the decision unless it
  // only allows the same name again. An allowed connection is cut later if a change of the rules
  // denies that name.
  EgressDecision admit(Protocol protocol, std::optional<std::string> name);
  void log_denial(Protocol protocol, const std::string& name, const EgressDecision& why);
  void log_error(const Error& error);
  void suggest_exemption(std::string_view problem);
  // Notes that the guest has sent a request, and so has accepted our certificate.
  void note_use() { is_used_ = true; }
  // Opens a connection to an admitted flow's server. If the guest's TLS is intercepted, it uses TLS
  // with a verified certificate, and offers `protocols`.
  Task<Stream> dial(Flow flow, std::vector<std::string> protocols);

  // These count bytes, and apply the sandbox's bandwidth limit.
  Task<> count_sent(size_t bytes);
  Task<> count_received(size_t bytes);
  Task<> send_to_guest(std::string_view bytes);
  // Makes `stream` the upstream connection that `relay` uses.
  void adopt_upstream(Stream stream);
  // Copies data in both directions until both have ended. A half-close is forwarded.
  Task<> relay();

 private:
  enum class Direction : uint8_t { to_upstream, to_guest };

  Task<> route();
  Task<> until_forbidden();
  EgressDecision recheck_rules();
  Task<> sniff_protocol();
  Task<bool> upstream_speaks_first(Task<> timeout);
  Task<> route_tls(ProtocolSniff hello);
  Task<> intercept(std::vector<std::string> offered, bool is_allowed);
  Task<> route_decrypted();
  Task<Stream*> upstream();
  bool expects_client_first() const;
  Task<> route_other();
  Task<> copy(Stream& from, Direction direction, int& directions_open);
  void abort();

  SandboxEgress& egress_;
  Stream guest_;
  std::optional<Stream> upstream_;
  Flow flow_;
  EgressLog::Entry entry_;  // The log entry of the last name that was admitted.
  ReadBuffer first_bytes_;
  ProtocolSniff sniffed_;
  bool intercepted_ = false;
  bool is_used_ = false;
  std::optional<FrontingGuard> guard_;
  // True if the traffic is relayed without a search for its host name, because its address alone
  // allowed it.
  bool is_uninspected_ = false;
  bool is_unread_tls_ = false;
};

}  // namespace space::gateway
