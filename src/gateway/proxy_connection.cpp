#include "gateway/proxy_connection.hpp"

#include "base/defer.hpp"
#include "gateway/dns.hpp"
#include "gateway/relay/http1_server.hpp"
#include "gateway/relay/http2_server.hpp"

namespace space::gateway {
namespace {

constexpr Duration kHandshakeTimeout = 30s;
constexpr size_t kMaxErrorBytes = 300;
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
  flow_.resolved = egress.resolutions().names_of(flow_.address);
  enable_tcp_keepalive(guest_.fd());
}

Task<> ProxyConnection::run() {
  Report& counts = egress_.counts();
  ++counts.active_connections;
  const Defer leave{[&] {
    --counts.active_connections;
    if (entry_) egress_.log().save(*entry_);
  }};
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
  if (upstream_ && egress_.player()) return {false, "nothing leaves the node during a replay"};
  if (is_unread_tls_ && egress_.rules().intercepts(flow_))
    return {false, "its TLS must now be intercepted"};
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
    if (entry_) egress_.log().save(*entry_);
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
    entry_->error = std::string_view{error.what()}.substr(0, kMaxErrorBytes);
}

void ProxyConnection::suggest_exemption(std::string_view problem) {
  if (!entry_) return;
  json::object exemption{{"domain", entry_->name}, {"port", flow_.port}};
  if (entry_->name.empty()) exemption = {{"ip", entry_->address}, {"port", flow_.port}};
  entry_->exemption = to_text(exemption);
  entry_->error = problem.substr(0, kMaxErrorBytes);
  egress_.log().save(*entry_);
}

Task<> ProxyConnection::locate(const std::string& name) {
  if (name.empty() || std::ranges::count(flow_.resolved, name) > 0) co_return;
  Flow flow = flow_;
  flow.name = name;
  if (!egress_.rules().lacks_lookup(egress_.platform_policy(), flow)) co_return;
  const std::vector<IpNetwork> addresses = co_await look_up(egress_, name);
  if (addresses.empty()) co_return;
  if (std::ranges::count(addresses, flow_.address) == 0) flow_.address = addresses[0];
  flow_.resolved = egress_.resolutions().names_of(flow_.address);
}

Task<Stream> ProxyConnection::dial(Flow flow, std::vector<std::string> protocols) {
  if (const auto& player = egress_.player()) {
    const std::string why = cat("the recording ", player->name(), " has only DNS and HTTP");
    log_denial(Protocol::tcp, entry_ ? entry_->name : "", {false, why});
    throw Error(Code::forbidden, why);
  }
  Stream dialled = co_await egress_.dialer().dial(flow);
  if (!intercepted_) co_return dialled;
  const std::string host =
      flow.name.value_or("").empty() ? flow.address.address() : flow.name.value_or("");
  try {
    co_await with_deadline(kHandshakeTimeout, "TLS",
                           egress_.dialer().tls().connect(dialled, host, protocols));
  } catch (const Error& error) {
    // The site may have an authority that only the guest trusts, or want the guest's certificate.
    if (error.code() == Code::unavailable) suggest_exemption(error.what());
    throw;
  }
  co_return dialled;
}

Task<Stream*> ProxyConnection::upstream() {
  if (!upstream_) upstream_.emplace(co_await dial(flow_, {}));
  co_return &*upstream_;
}

void ProxyConnection::adopt_upstream(Stream stream) {
  upstream_.emplace(std::move(stream)).set_read_timeout(std::nullopt);
}

// During a replay there is no server that could speak first.
bool ProxyConnection::expects_client_first() const {
  return is_web_port(flow_.port) || egress_.player();
}

// Detects the guest's protocol if the rules require that, and hands over to the matching relay.
Task<> ProxyConnection::route() {
  using Kind = ProtocolSniff::Kind;
  const EgressRules& rules = egress_.rules();
  const EgressDecision by_address = egress_.decide(flow_);
  if (by_address.allowed && !by_address.by_name && !rules.denies_names() &&
      !rules.policy.intercepts()) {
    is_uninspected_ = true;
    admit(Protocol::tcp, std::nullopt);
    co_return co_await relay();
  }

  // Read the first bytes even if the address is denied, so that an HTTP client can be told why.
  const Duration wait = expects_client_first() ? kClientFirstWaitOnWebPorts : kClientFirstWait;
  const bool has_data = co_await finishes_within(wait, wait_for_data(guest_));
  if (!has_data && !by_address.allowed) co_return co_await route_other();
  if (!has_data && co_await upstream_speaks_first(wait_for_data(guest_)))
    co_return co_await relay();
  if (!co_await finishes_within(is_web_port(flow_.port) ? kHandshakeTimeout : 1s,
                                sniff_protocol())) {
    const bool is_cut_short =
        is_web_port(flow_.port) || first_bytes_.data().starts_with("\x16\x03");
    sniffed_.kind = is_cut_short ? Kind::malformed : Kind::other;
  }

  if (sniffed_.kind == Kind::tls) co_return co_await route_tls(sniffed_);
  first_bytes_.give_back(guest_);
  if (sniffed_.kind == Kind::other || sniffed_.kind == Kind::malformed)
    co_return co_await route_other();
  if (const EgressDecision decision = egress_.decide(flow_);
      sniffed_.kind == Kind::to_proxy && decision.allowed && !decision.by_name) {
    is_uninspected_ = true;
    if (admit(Protocol::tcp, sniffed_.server_name).allowed) co_return co_await relay();
    co_return abort();
  }
  upstream_.reset();
  Task<> serving = sniffed_.kind == Kind::http2 ? serve_http2(*this) : serve_http1(*this);
  co_await std::move(serving);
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
  if (!intercepted_ && !admit(Protocol::tcp, std::nullopt).allowed)
    throw Error(Code::forbidden, "no longer allowed");
  Stream* dialled = co_await upstream();
  bool has_data = false;
  co_await race(peek(*dialled, has_data), std::move(timeout));
  co_return has_data;
}

Task<> ProxyConnection::route_tls(ProtocolSniff hello) {
  const IpNetwork dialled_address = flow_.address;
  co_await locate(hello.server_name);
  Flow flow = flow_;
  flow.name = hello.server_name;
  const bool intercepts = egress_.rules().intercepts(flow);
  if (intercepts || flow_.address != dialled_address) upstream_.reset();
  const bool is_allowed =
      admit(intercepts ? Protocol::https : Protocol::tls, hello.server_name).allowed;
  if (intercepts) {
    intercepted_ = true;
    flow_.name = hello.server_name;
    co_return co_await intercept(hello.protocols, is_allowed);
  }
  if (!is_allowed) co_return abort();
  is_unread_tls_ = true;
  first_bytes_.give_back(guest_);
  co_await relay();
}

// A connection that is denied is decrypted too, so that an HTTP client can be told why.
Task<> ProxyConnection::intercept(std::vector<std::string> offered, bool is_allowed) {
  // SPDY is HTTP in a form that we could not recognise.
  std::erase_if(offered, [](const std::string& name) { return name.starts_with("spdy"); });
  const auto offers = [&](const char* name) { return std::ranges::count(offered, name) > 0; };
  std::string protocol;
  for (const char* better : {"http/0.9", "http/1.0", "http/1.1", "h2"}) {
    if (offers(better)) protocol = better;
  }
  const bool is_http =
      !protocol.empty() || !is_allowed || (offered.empty() && expects_client_first());
  // The server chooses among other protocols.
  if (!is_http && !offered.empty())
    protocol = upstream_.emplace(co_await dial(flow_, std::move(offered))).protocol();

  const std::string name = flow_.name.value_or("");
  const auto [leaf, issuer] =
      egress_.certificates_for(name.empty() ? flow_.address.address() : name);
  std::optional<Error> failure;
  try {
    co_await with_deadline(
        kHandshakeTimeout, "TLS",
        egress_.dialer().tls().accept(guest_, first_bytes_.data(), leaf, issuer, protocol));
    first_bytes_ = {};
    Task<> serving =
        is_http ? (protocol == "h2" ? serve_http2 : serve_http1)(*this) : route_decrypted();
    co_await std::move(serving);
  } catch (const Error& error) {
    failure = error;
  }
  // Some clients refuse a certificate during the handshake, and others hang up just after it.
  if (!is_used_ && (!failure || failure->code() == Code::unavailable) &&
      (!entry_ || entry_->error.empty()))
    suggest_exemption(cat("the client hung up without a request, perhaps because it pins its roots",
                          failure ? cat(" (", failure->what(), ')') : ""));
  if (failure) throw Error{*failure};
}

// Handles decrypted traffic whose protocol neither ALPN nor the port has shown to be HTTP.
Task<> ProxyConnection::route_decrypted() {
  using Kind = ProtocolSniff::Kind;
  note_use();
  sniffed_ = {};
  if (co_await finishes_within(kClientFirstWait, wait_for_data(guest_)) ||
      !co_await upstream_speaks_first(wait_for_data(guest_))) {
    co_await finishes_within(1s, sniff_protocol());
    first_bytes_.give_back(guest_);
  }
  if (sniffed_.kind == Kind::http || sniffed_.kind == Kind::http2) {
    upstream_.reset();
    co_return co_await (sniffed_.kind == Kind::http2 ? serve_http2 : serve_http1)(*this);
  }
  guard_.emplace();
  try {
    co_await relay();
  } catch (const Error& error) {
    if (error.code() == Code::forbidden && !egress_.player())
      log_denial(Protocol::tls, flow_.name.value_or(""), {false, error.what()});
    throw;
  }
}

// Handles a connection that is silent, malformed, or neither HTTP nor TLS, and so has no host name
// that can be checked.
Task<> ProxyConnection::route_other() {
  constexpr Duration kServerFirstWait = 5s;
  if (!is_web_port(flow_.port) && egress_.rules().lacks_lookup(egress_.platform_policy(), flow_)) {
    // The guest may have looked the address up while it ran on another node.
    co_await look_up_allowed_names(egress_);
    flow_.resolved = egress_.resolutions().names_of(flow_.address);
  }
  const EgressDecision by_address = egress_.decide(flow_);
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

// A refusal may be sent before anything has been admitted.
Task<> ProxyConnection::count_sent(size_t bytes) {
  return egress_.count_and_throttle(entry_ ? &entry_->sent_bytes : nullptr, bytes);
}

Task<> ProxyConnection::count_received(size_t bytes) {
  return egress_.count_and_throttle(entry_ ? &entry_->received_bytes : nullptr, bytes);
}

Task<> ProxyConnection::send_to_guest(std::string_view bytes) {
  co_await guest_.write(bytes);
  co_await count_received(bytes.size());
}

Task<> ProxyConnection::copy(Stream& from, Direction direction, int& directions_open) {
  const bool outward = direction == Direction::to_upstream;
  for (ReadBuffer buffer; co_await buffer.fill(from); buffer.consume(buffer.data().size())) {
    const std::string_view bytes = buffer.data();
    if (outward) {
      if (guard_) guard_->check_outgoing(bytes);
      co_await upstream_.value().write(bytes);
      co_await count_sent(bytes.size());
    } else {
      if (guard_) guard_->check_incoming(bytes);
      co_await send_to_guest(bytes);
    }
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
