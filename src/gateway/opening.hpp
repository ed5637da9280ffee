#pragma once

#include "http/tls.hpp"

namespace space::gateway {

// What the first bytes that a guest sends are the start of.
struct Opening {
  enum class Kind : uint8_t { undecided, malformed, tls, http, other };

  Kind kind = Kind::undecided;
  std::string server_name;  // Of TLS, if it has one.

  // Whatever a lenient site could take for HTTP or TLS is never `other`, which is not looked into.
  static Opening of(std::string_view bytes, const http::Tls& tls);
};

}  // namespace space::gateway
