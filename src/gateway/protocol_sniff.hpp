#pragma once

#include "http/tls.hpp"

namespace space::gateway {

// What the first bytes that a guest sends are the start of.
struct ProtocolSniff {
  enum class Kind : uint8_t { undecided, malformed, tls, http, to_proxy, other };

  Kind kind = Kind::undecided;
  std::string server_name;  // Of TLS, or that a proxy is asked for, if there is one.

  // `to_proxy` is HTTP that is not for the site itself, or is HTTP/2.
  static ProtocolSniff of(std::string_view bytes, const http::Tls& tls);
};

}  // namespace space::gateway
