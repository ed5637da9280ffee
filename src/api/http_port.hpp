#pragma once

#include "http/router.hpp"
#include "http/tls.hpp"

namespace space::api {

// Opens a listening socket. If the address cannot be bound, throws an error that tells the operator
// to change the command-line option `flag`.
Listener listen_on(const Address& address, std::string_view flag);

// One listening HTTP port, with the handling that all its routes share: TLS, request ids, CORS and
// error responses. It answers health checks at once, and other requests after `open` is called.
class HttpPort {
 public:
  enum class Kind : uint8_t { management, data_plane };

  HttpPort(Kind kind, const Address& address, std::string_view flag);

  void open(http::Router routes) { routes_ = std::move(routes); }
  // Makes the port refuse new requests with HTTP 503. Requests in progress continue.
  void close() { is_closed_ = true; }
  // /readyz fails for as long as `check` throws.
  void check_readiness_with(std::function<void()> check) { readiness_check_ = std::move(check); }
  // Serves until cancelled. With `requires_tls`, clients on other hosts can use plain HTTP only for
  // the health checks.
  Task<> serve(http::TlsIdentity& tls, bool requires_tls);
  // Returns the URL at which a client on this host reaches the port.
  std::string url() const;
  std::string ip() const { return listener_.address().ip(); }
  uint16_t number() const { return listener_.address().port(); }

 private:
  Task<> handle(http::Exchange& exchange, bool requires_tls) const;
  http::Response readiness() const;
  http::Response render_error(http::Exchange& exchange, const Error& error) const;

  Kind kind_;
  Listener listener_;
  std::optional<http::Router> routes_;
  std::function<void()> readiness_check_;
  bool is_closed_ = false;
};

}  // namespace space::api
