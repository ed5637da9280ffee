#pragma once

#include "gateway/protocol_sniff.hpp"
#include "gateway/sandbox_egress.hpp"

namespace space::gateway {

// One connection of a guest's, from the moment it is accepted. The site is dialled as late as can
// be, so one that is not allowed hears nothing.
class ProxyConnection {
 public:
  ProxyConnection(SandboxEgress& tenant, Stream guest_side);

  Task<> run();

  // For whoever speaks a protocol on it.
  SandboxEgress& tenant() { return tenant_; }
  Stream& guest() { return guest_; }
  const Flow& flow() const { return flow_; }
  bool is_intercepted() const { return intercepted_; }
  // Decides and logs a name. While that is allowed, the connection lasts only as long as it stays
  // so.
  EgressDecision admit(Protocol protocol, std::optional<std::string> name);
  void refuse(Protocol protocol, const std::string& name, const EgressDecision& why);
  void note_error(const Error& error);
  // With TLS, verified, if the guest's is intercepted.
  Task<Stream*> upstream();

  void drop_upstream() { upstream_.reset(); }
  Task<> send_out(std::string_view bytes);
  Task<> send_in(std::string_view bytes);
  // Copies both ways until both have ended, passing on a half-close.
  Task<> relay();

 private:
  Task<> carry();
  Task<> until_forbidden();
  EgressDecision review();
  Task<> sniff_protocol();
  Task<bool> upstream_speaks_first(Task<> timeout);
  Task<> carry_tls(std::string server_name);
  Task<> carry_other(const EgressDecision& by_address);
  Task<> copy(Stream& from, bool outward, int& directions_open);
  void abort();

  SandboxEgress& tenant_;
  Stream guest_;
  std::optional<Stream> upstream_;
  Flow flow_;
  SandboxEgress::Entry entry_;  // Of the last name that was admitted.
  ReadBuffer first_bytes_;
  ProtocolSniff opening_;
  bool intercepted_ = false;
  bool is_unseen_ = false;  // No name was looked for, since none could have mattered.
};

}  // namespace space::gateway
