#pragma once

#include "http/router.hpp"
#include "http/tls.hpp"

namespace space::api {

// Throws one sentence, naming `flag`, if the address cannot be had.
Listener listen_on(const Address& address, std::string_view flag);

// One listening port: what all its routes have in common. It answers health checks from the start,
// and everything else once it has been given its routes.
class HttpPort {
 public:
  enum class Kind : uint8_t { management, data_plane };

  HttpPort(Kind kind, const Address& address, std::string_view flag);

  void open(http::Router routes) { routes_ = std::move(routes); }
  // From then on it refuses new requests. Those under way go on.
  void close() { is_closed_ = true; }
  // /readyz fails for as long as `check` throws.
  void check_readiness_with(std::function<void()> check) { readiness_check_ = std::move(check); }
  // With `requires_tls`, other hosts get only the health checks over plain HTTP.
  Task<> serve(http::TlsIdentity& tls, bool requires_tls);
  // For a client on this host.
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
