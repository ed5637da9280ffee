#pragma once

#include "base/files.hpp"
#include "base/stream.hpp"
#include "http/certificates.hpp"

namespace space::http {

// What the first bytes of a TLS connection say.
struct ClientHello {
  enum class State : uint8_t { incomplete, malformed, whole };

  State state = State::incomplete;
  std::string server_name;  // As it was sent. Empty if there is none.
};

// A server's own certificate, for HTTP/1.1.
class TlsIdentity {
 public:
  explicit TlsIdentity(const Certificate& leaf);
  // Both as PEM. Throws, naming the file, if one cannot be used. They are read again when they
  // change, and until a change makes a usable pair, the old one serves.
  TlsIdentity(const fs::path& chain, const fs::path& key);

  Task<> accept(Stream& stream);

 private:
  void reload_if_changed();

  Owned<SSL_CTX> context_;
  fs::path chain_;
  fs::path key_;
  std::string files_version_;
};

// TLS among those who trust one authority, and no other.
class PrivateTls {
 public:
  // It shows `own_certificate` to servers and clients alike.
  explicit PrivateTls(std::string_view authority_pem, const Certificate* own_certificate = nullptr);

  // A client may come with no certificate, and then the stream has no `peer_name`.
  Task<> accept(Stream& stream) const;
  Task<> connect(Stream& stream, const std::string& host) const;

 private:
  Owned<SSL_CTX> context_;
};

// Puts TLS on streams, for HTTP/1.1. A handshake that fails throws Code::unavailable, with the
// reason.
class Tls {
 public:
  // Loads the host's trusted roots, which SSL_CERT_FILE and SSL_CERT_DIR may name.
  Tls();

  ClientHello read_hello(std::string_view bytes) const;
  // `already_read` is what has been taken from the stream so far.
  Task<> accept(Stream& stream, std::string_view already_read, const Certificate& leaf,
                const Certificate& issuer) const;
  // Verifies that the peer is `host`, a name or an address.
  Task<> connect(Stream& stream, const std::string& host) const;

 private:
  Owned<SSL_CTX> sniffer_;  // Stops at the ClientHello.
  Owned<SSL_CTX> server_;
  Owned<SSL_CTX> client_;
};

}  // namespace space::http
