#pragma once

#include "gateway/protocol_sniff.hpp"
#include "gateway/sandbox_egress.hpp"

namespace space::gateway {

// One connection of a guest's, from the moment it is accepted. The site is dialled as late as can
// be, so one that is not allowed hears nothing.
class ProxyConnection {
 public:
  ProxyConnection(SandboxEgress& egress, Stream guest_side);

  Task<> run();

  // For whoever speaks a protocol on it.
  SandboxEgress& egress() { return egress_; }
  Stream& guest() { return guest_; }
  const Flow& flow() const { return flow_; }
  bool is_intercepted() const { return intercepted_; }
  // Decides and logs a name. While that is allowed, the connection lasts only as long as it stays
  // so.
  EgressDecision admit(Protocol protocol, std::optional<std::string> name);
  void log_denial(Protocol protocol, const std::string& name, const EgressDecision& why);
  void log_error(const Error& error);
  // With TLS, verified, if the guest's is intercepted.
  Task<Stream*> upstream();

  void drop_upstream() { upstream_.reset(); }
  Task<> send_upstream(std::string_view bytes);
  Task<> send_to_guest(std::string_view bytes);
  // Copies both ways until both have ended, passing on a half-close.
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
  SandboxEgress::Entry entry_;  // Of the last name that was admitted.
  ReadBuffer first_bytes_;
  ProtocolSniff sniffed_;
  bool intercepted_ = false;
  bool is_uninspected_ = false;  // No name was looked for, since none could have mattered.
};

}  // namespace space::gateway
