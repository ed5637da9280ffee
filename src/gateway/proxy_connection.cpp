#include "gateway/proxy_connection.hpp"

#include "base/defer.hpp"
#include "gateway/dns.hpp"
#include "gateway/http_relay.hpp"

namespace space::gateway {
namespace {

constexpr Duration kHandshakeTimeout = 30s;
// How long to wait for the guest's first bytes before assuming a protocol in which the server
// speaks first.
constexpr Duration kClientFirstWait = 150ms;
constexpr Duration kClientFirstWaitOnWebPorts = 5s;

bool is_web_port(int64_t port) { return port == 80 || port == 443 || port == 8080 || port == 8443; }

// Returns whether `port` belongs to a well-known database or message queue. Their clients speak
// first but send no host name.
bool is_database_port(int64_t port) {
  constexpr std::array kPorts{1433, 1521, 1883, 5432, 5672,  6379,
                              6432, 6543, 9042, 9092, 11211, 27017};
  return std::ranges::count(kPorts, port) > 0;
}

// Waits for data or EOF without consuming anything, and sets `has_data` if data arrived.
Task<> peek(Stream& stream, bool& has_data) {
  ReadBuffer first;
  has_data = co_await first.fill(stream);
  first.give_back(stream);
}

Task<> wait_for_data(Stream& stream) {
  bool has_data = false;
  co_await peek(stream, has_data);
  // EOF may be only a half-close, and the guest may still be waiting for the server to speak.
  if (!has_data) co_await sleep_for(kHandshakeTimeout);
}

}  // namespace

ProxyConnection::ProxyConnection(SandboxEgress& egress, Stream guest_side)
    : egress_(egress), guest_(std::move(guest_side)) {
  // The listener is a transparent proxy, so our local address is the guest's intended destination.
  const Address wanted = Address::of_socket(guest_.fd());
  flow_ = {IpNetwork::parse(wanted.ip()).value(), wanted.port()};
  flow_.resolved = egress.names_of(flow_.address);
  enable_tcp_keepalive(guest_.fd());
}

Task<> ProxyConnection::run() {
  Report& counts = egress_.counts();
  ++counts.active_connections;
  const Defer leave{[&] { --counts.active_connections; }};
  try {
    if (counts.active_connections > egress_.dialer().settings().connections) {
      log_denial(Protocol::tcp, "", {false, "limit: connections at once"});
      co_return abort();
    }
    if (flow_.port == 53) co_return co_await serve_dns_over_tcp(egress_, guest_);
    ++counts.total_connections;
    co_await race(route(), until_forbidden());
  } catch (...) {
    log_error(Error::from());
    abort();
  }
}

// Makes both sockets close with a TCP reset, so that neither peer mistakes a truncated stream for a
// complete one.
void ProxyConnection::abort() {
  set_reset_on_close(guest_.fd(), true);
  if (upstream_) set_reset_on_close(upstream_->fd(), true);
}

// Decides again whether this connection is allowed, after the sandbox's rules have changed.
EgressDecision ProxyConnection::recheck_rules() {
  EgressDecision decision = egress_.decide(flow_);
  if (!is_uninspected_ || !decision.allowed) return decision;
  if (decision.by_name) return {false, "its name now matters, and was not seen"};
  for (const std::string& name : flow_.resolved) {
    if (auto denial = egress_.rules().denial(name)) return *denial;
  }
  return decision;
}

Task<> ProxyConnection::until_forbidden() {
  for (;;) {
    co_await egress_.rules_changed().wait();
    if (const EgressDecision decision = recheck_rules(); entry_ && !decision.allowed) {
      log_denial(entry_->protocol, entry_->name, decision);
      throw Error(Code::forbidden, "cut by a change of the rules");
    }
  }
}

EgressDecision ProxyConnection::admit(Protocol protocol, std::optional<std::string> name) {
  Flow flow = flow_;
  flow.name = std::move(name);
  EgressDecision decision = egress_.decide(flow);
  const std::string shown = flow.name.value_or(flow.resolved.empty() ? "" : flow.resolved[0]);
  if (!decision.allowed) {
    log_denial(protocol, shown, decision);
  } else if (!entry_ || flow.name != flow_.name) {
    flow_ = std::move(flow);
    entry_ = egress_.log_decision(protocol, shown, decision, &flow_);
  }
  return decision;
}

void ProxyConnection::log_denial(Protocol protocol, const std::string& name,
                                 const EgressDecision& why) {
  egress_.log_decision(protocol, name, why, &flow_);
}

void ProxyConnection::log_error(const Error& error) {
  if (entry_ && entry_->error.empty())
    entry_->error = std::string_view{error.what()}.substr(0, 200);
}

Task<Stream*> ProxyConnection::upstream() {
  if (upstream_) co_return &*upstream_;
  Stream dialled = co_await egress_.dialer().dial(flow_);
  if (intercepted_) {
    const std::string host =
        sniffed_.server_name.empty() ? flow_.address.address() : sniffed_.server_name;
    co_await with_deadline(kHandshakeTimeout, "TLS", egress_.dialer().tls().connect(dialled, host));
  }
  co_return &upstream_.emplace(std::move(dialled));
}

// Detects the guest's protocol if the rules require that, and hands over to the matching relay.
Task<> ProxyConnection::route() {
  const EgressRules& rules = egress_.rules();
  const EgressDecision by_address = egress_.decide(flow_);
  if (by_address.allowed && !by_address.by_name && !rules.denies_names() &&
      !rules.policy.intercepts) {
    is_uninspected_ = true;
    admit(Protocol::tcp, std::nullopt);
    co_return co_await relay();
  }

  // Read the first bytes even if the address is denied, so that an HTTP client can be told why.
  const Duration wait = is_web_port(flow_.port) ? kClientFirstWaitOnWebPorts : kClientFirstWait;
  const bool has_data = co_await finishes_within(wait, wait_for_data(guest_));
  if (!has_data && !by_address.allowed) co_return co_await route_other(by_address);
  if (!has_data && co_await upstream_speaks_first(wait_for_data(guest_)))
    co_return co_await relay();
  if (!co_await finishes_within(is_web_port(flow_.port) ? kHandshakeTimeout : 1s,
                                sniff_protocol())) {
    const bool is_cut_short =
        is_web_port(flow_.port) || first_bytes_.data().starts_with("\x16\x03");
    sniffed_.kind = is_cut_short ? ProtocolSniff::Kind::malformed : ProtocolSniff::Kind::other;
  }

  if (sniffed_.kind == ProtocolSniff::Kind::tls) co_return co_await route_tls(sniffed_.server_name);
  first_bytes_.give_back(guest_);
  const EgressDecision decision = egress_.decide(flow_);
  const bool is_for_proxy = sniffed_.kind == ProtocolSniff::Kind::to_proxy;
  if (is_for_proxy && decision.allowed && !decision.by_name) {
    is_uninspected_ = true;
    if (admit(Protocol::tcp, sniffed_.server_name).allowed) co_return co_await relay();
    co_return abort();
  }
  if (sniffed_.kind == ProtocolSniff::Kind::http || is_for_proxy)
    co_return co_await relay_http(*this);
  co_await route_other(decision);
}

Task<> ProxyConnection::sniff_protocol() {
  while (sniffed_.kind == ProtocolSniff::Kind::undecided) {
    const bool has_more = co_await first_bytes_.fill(guest_);
    // After EOF, the guest can no longer send a host name.
    sniffed_ = has_more ? ProtocolSniff::of(first_bytes_.data(), egress_.dialer().tls())
                        : ProtocolSniff{ProtocolSniff::Kind::other};
  }
}

// Connects upstream, and returns whether the server sends data before `timeout` ends. Servers do so
// in protocols such as SSH, SMTP and MySQL, which carry no host name to check.
Task<bool> ProxyConnection::upstream_speaks_first(Task<> timeout) {
  if (!admit(Protocol::tcp, std::nullopt).allowed)
    throw Error(Code::forbidden, "no longer allowed");
  Stream* dialled = co_await upstream();
  bool has_data = false;
  co_await race(peek(*dialled, has_data), std::move(timeout));
  co_return has_data;
}

Task<> ProxyConnection::route_tls(std::string server_name) {
  Flow flow = flow_;
  flow.name = server_name;
  const bool intercepts = egress_.rules().intercepts(flow);
  if (!admit(intercepts ? Protocol::https : Protocol::tls, server_name).allowed && !intercepts)
    co_return abort();
  if (!intercepts) {
    first_bytes_.give_back(guest_);
    co_return co_await relay();
  }
  intercepted_ = true;
  flow_.name = server_name;
  drop_upstream();
  const auto [leaf, issuer] =
      egress_.certificates_for(server_name.empty() ? flow_.address.address() : server_name);
  Task<> handshake = egress_.dialer().tls().accept(guest_, first_bytes_.data(), leaf, issuer);
  co_await with_deadline(kHandshakeTimeout, "TLS", std::move(handshake));
  co_await relay_http(*this);
}

// Handles a connection that is silent, malformed, or neither HTTP nor TLS, and so has no host name
// that can be checked.
Task<> ProxyConnection::route_other(const EgressDecision& by_address) {
  constexpr Duration kServerFirstWait = 5s;
  EgressDecision refusal = by_address;
  if (by_address.allowed && sniffed_.kind == ProtocolSniff::Kind::malformed) {
    refusal = {false, "malformed TLS or HTTP"};
  } else if (by_address.allowed) {
    // Many hosts can share one address. If the address is allowed only through a host name, an
    // unknown protocol could hide a request for a different host. Such a connection is allowed only
    // to a database port, or if the server speaks first.
    const bool is_suspect = by_address.by_name && !is_database_port(flow_.port);
    is_uninspected_ = !by_address.by_name;
    if (!is_suspect || co_await upstream_speaks_first(sleep_for(kServerFirstWait))) {
      if (admit(Protocol::tcp, std::nullopt).allowed) co_return co_await relay();
      co_return abort();
    }
    refusal = {false, "neither HTTP nor TLS, so its name cannot be checked", false,
               to_text(json::object{{"ip", flow_.address.address()}})};
  }
  log_denial(Protocol::tcp, "", refusal);
  abort();
}

Task<> ProxyConnection::send_upstream(std::string_view bytes) {
  co_await upstream_.value().write(bytes);
  co_await egress_.count_and_throttle(entry_->sent_bytes, bytes.size());
}

Task<> ProxyConnection::send_to_guest(std::string_view bytes) {
  co_await guest_.write(bytes);
  co_await egress_.count_and_throttle(entry_->received_bytes, bytes.size());
}

Task<> ProxyConnection::copy(Stream& from, Direction direction, int& directions_open) {
  const bool outward = direction == Direction::to_upstream;
  ReadBuffer buffer;
  while (co_await buffer.fill(from)) {
    Task<> sent = outward ? send_upstream(buffer.data()) : send_to_guest(buffer.data());
    co_await std::move(sent);
    buffer.consume(buffer.data().size());
  }
  (outward ? upstream_.value() : guest_).shutdown_write();
  if (--directions_open > 0) co_await sleep_forever();
}

Task<> ProxyConnection::relay() {
  Stream* dialled = co_await upstream();
  int directions_open = 2;
  co_await race(copy(guest_, Direction::to_upstream, directions_open),
                copy(*dialled, Direction::to_guest, directions_open));
}

}  // namespace space::gateway
