#pragma once

#include "base/files.hpp"
#include "base/stream.hpp"
#include "http/certificates.hpp"

namespace space::http {

// The result of parsing the first bytes of a TLS connection.
struct ClientHello {
  enum class State : uint8_t { incomplete, malformed, whole };

  State state = State::incomplete;
  std::string server_name;             // The SNI exactly as it was sent, or "" if there is none.
  std::vector<std::string> protocols;  // What the client offers with ALPN.
};

// Accepts TLS connections for an HTTP/1.1 server, with the server's own certificate.
class TlsIdentity {
 public:
  explicit TlsIdentity(const Certificate& leaf);
  // Loads two PEM files, and throws an error that names the file if one is unusable. The files are
  // reloaded when they change. If the new pair is unusable, the old certificate stays in use.
  TlsIdentity(const fs::path& chain, const fs::path& key);

  Task<> accept(Stream& stream);

 private:
  void reload_if_changed();

  Owned<SSL_CTX> context_;
  fs::path chain_;
  fs::path key_;
  std::string files_version_;
};

// TLS that trusts only one private certificate authority, as the servers of a cluster do.
class PrivateTls {
 public:
  // `own_certificate`, if given, is presented both as a server and as a client certificate.
  explicit PrivateTls(std::string_view authority_pem, const Certificate* own_certificate = nullptr);

  // A client certificate is optional. Without one, the stream's `peer_name` is empty.
  Task<> accept(Stream& stream) const;
  Task<> connect(Stream& stream, const std::string& host) const;

 private:
  Owned<SSL_CTX> context_;
};

// TLS with arbitrary hosts: connects to public servers, and accepts connections that
// the gateway intercepts. A failed handshake throws Code::unavailable with the reason.
class Tls {
 public:
  // Loads the host's root certificates. SSL_CERT_FILE and SSL_CERT_DIR override their location.
  Tls();
  // Adds a root certificate, in PEM, to those that `connect` trusts.
  void trust(std::string_view authority_pem);

  // Parses the first bytes of a connection as a ClientHello, without replying.
  ClientHello read_hello(std::string_view bytes) const;
  // `already_read` holds the handshake bytes that the caller has already read from `stream`.
  // `protocol` is one that the client has offered, or "".
  Task<> accept(Stream& stream, std::string_view already_read, const Certificate& leaf,
                const Certificate& issuer, std::string protocol) const;
  // Starts TLS as a client, and verifies the certificate against `host`, a name or an IP address.
  Task<> connect(Stream& stream, const std::string& host,
                 const std::vector<std::string>& protocols = {"http/1.1"}) const;

 private:
  Owned<SSL_CTX> sniffer_;  // Used only to parse a ClientHello.
  Owned<SSL_CTX> server_;
  Owned<SSL_CTX> client_;
};

}  // namespace space::http
