#pragma once

#include "http/tls.hpp"

namespace space::gateway {

// The protocol of a connection, as detected from the first bytes that the guest sends.
struct ProtocolSniff {
  enum class Kind : uint8_t { undecided, malformed, tls, http, http2, to_proxy, other };

  Kind kind = Kind::undecided;
  // The TLS server name (SNI), or the host that a proxy request asks for. May be empty.
  std::string server_name;
  std::vector<std::string> protocols;  // What a TLS client offers with ALPN.

  // Classifies `bytes`. `undecided` means that more bytes are needed. `to_proxy` means a request
  // that is meant for a proxy (CONNECT or an absolute URL).
  static ProtocolSniff of(std::string_view bytes, const http::Tls& tls);
};

}  // namespace space::gateway
