#pragma once

#include "gateway/protocol_sniff.hpp"
#include "gateway/sandbox_egress.hpp"

namespace space::gateway {

// One connection of a guest's, from the moment it is accepted. The site is dialled as late as can
// be, so one that is not allowed hears nothing.
class Passage {
 public:
  Passage(Tenant& tenant, Stream guest_side);

  Task<> run();

  // For whoever speaks a protocol on it.
  Tenant& tenant() { return tenant_; }
  Stream& guest() { return guest_; }
  const Flow& flow() const { return flow_; }
  bool is_intercepted() const { return intercepted_; }
  // Decides and logs a name. While that is allowed, the connection lasts only as long as it stays
  // so.
  Ruling admit(Protocol protocol, std::optional<std::string> name);
  void refuse(Protocol protocol, const std::string& name, const Ruling& why);
  void note_error(const Error& error);
  // With TLS, verified, if the guest's is intercepted.
  Task<Stream*> site();

  void drop_site() { site_.reset(); }
  Task<> send_out(std::string_view bytes);
  Task<> send_in(std::string_view bytes);
  // Copies both ways until both have ended, passing on a half-close.
  Task<> relay();

 private:
  Task<> carry();
  Task<> until_forbidden();
  Ruling review();
  Task<> read_opening();
  Task<bool> site_speaks_first(Task<> patience);
  Task<> carry_tls(std::string server_name);
  Task<> carry_other(const Ruling& by_address);
  Task<> copy(Stream& from, bool outward, int& directions_open);
  void abort();

  Tenant& tenant_;
  Stream guest_;
  std::optional<Stream> site_;
  Flow flow_;
  Tenant::Entry entry_;  // Of the last name that was admitted.
  ReadBuffer first_bytes_;
  Opening opening_;
  bool intercepted_ = false;
  bool is_unseen_ = false;  // No name was looked for, since none could have mattered.
};

}  // namespace space::gateway
