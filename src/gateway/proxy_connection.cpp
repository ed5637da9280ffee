#include "gateway/proxy_connection.hpp"

#include "base/defer.hpp"
#include "gateway/dns.hpp"
#include "gateway/http_relay.hpp"

namespace space::gateway {
namespace {

constexpr Duration kOpeningLimit = 30s;
// How long a guest may be silent before we suppose that the site speaks first.
constexpr Duration kClientsTurn = 150ms;
constexpr Duration kClientsTurnOnTheWeb = 5s;

bool is_web_port(int64_t port) { return port == 80 || port == 443 || port == 8080 || port == 8443; }

// Of databases and queues, whose clients speak first and name no host.
bool is_nameless_port(int64_t port) {
  constexpr std::array kPorts{1433, 1521, 1883, 5432, 5672,  6379,
                              6432, 6543, 9042, 9092, 11211, 27017};
  return std::ranges::count(kPorts, port) > 0;
}

Task<> peek(Stream& stream, bool& has_spoken) {
  ReadBuffer first;
  has_spoken = co_await first.fill(stream);
  first.give_back(stream);
}

Task<> until_it_speaks(Stream& stream) {
  bool has_spoken = false;
  co_await peek(stream, has_spoken);
  if (!has_spoken) co_await sleep_for(kOpeningLimit);  // It has only ended its own side.
}

}  // namespace

ProxyConnection::ProxyConnection(SandboxEgress& tenant, Stream guest_side)
    : tenant_(tenant), guest_(std::move(guest_side)) {
  // The listener is transparent, so our end has the address that the guest asked for.
  const Address wanted = Address::of_socket(guest_.fd());
  flow_ = {IpNetwork::parse(wanted.ip()).value(), wanted.port()};
  flow_.resolved = tenant.names_of(flow_.address);
  keep_alive(guest_.fd());
}

Task<> ProxyConnection::run() {
  Report& counts = tenant_.counts();
  ++counts.active_connections;
  const Defer leave{[&] { --counts.active_connections; }};
  try {
    if (counts.active_connections > tenant_.dialer().settings().connections) {
      refuse(Protocol::tcp, "", {false, "limit: connections at once"});
      co_return abort();
    }
    if (flow_.port == 53) co_return co_await serve_dns_over_tcp(tenant_, guest_);
    ++counts.total_connections;
    co_await race(carry(), until_forbidden());
  } catch (...) {
    note_error(Error::from());
    abort();
  }
}

// With resets, so that neither side takes a part of a stream for the whole.
void ProxyConnection::abort() {
  set_reset_on_close(guest_.fd(), true);
  if (upstream_) set_reset_on_close(upstream_->fd(), true);
}

EgressDecision ProxyConnection::review() {
  EgressDecision decision = tenant_.decide(flow_);
  if (!is_unseen_ || !decision.allowed) return decision;
  if (decision.by_name) return {false, "its name now matters, and was not seen"};
  for (const std::string& name : flow_.resolved) {
    if (auto denial = tenant_.rules().denial(name)) return *denial;
  }
  return decision;
}

Task<> ProxyConnection::until_forbidden() {
  for (;;) {
    co_await tenant_.rules_changed().wait();
    if (const EgressDecision decision = review(); entry_ && !decision.allowed) {
      refuse(entry_->protocol, entry_->name, decision);
      throw Error(Code::forbidden, "cut by a change of the rules");
    }
  }
}

EgressDecision ProxyConnection::admit(Protocol protocol, std::optional<std::string> name) {
  Flow flow = flow_;
  flow.name = std::move(name);
  EgressDecision decision = tenant_.decide(flow);
  const std::string shown = flow.name.value_or(flow.resolved.empty() ? "" : flow.resolved[0]);
  if (!decision.allowed) {
    refuse(protocol, shown, decision);
  } else if (!entry_ || flow.name != flow_.name) {
    flow_ = std::move(flow);
    entry_ = tenant_.note(protocol, shown, decision, &flow_);
  }
  return decision;
}

void ProxyConnection::refuse(Protocol protocol, const std::string& name,
                             const EgressDecision& why) {
  tenant_.note(protocol, name, why, &flow_);
}

void ProxyConnection::note_error(const Error& error) {
  if (entry_ && entry_->error.empty())
    entry_->error = std::string_view{error.what()}.substr(0, 200);
}

Task<Stream*> ProxyConnection::upstream() {
  if (upstream_) co_return &*upstream_;
  Stream dialled = co_await tenant_.dialer().dial(flow_);
  if (intercepted_) {
    const std::string host =
        opening_.server_name.empty() ? flow_.address.address() : opening_.server_name;
    co_await with_deadline(kOpeningLimit, "TLS", tenant_.dialer().tls().connect(dialled, host));
  }
  co_return &upstream_.emplace(std::move(dialled));
}

Task<> ProxyConnection::carry() {
  const EgressRules& rules = tenant_.rules();
  const EgressDecision by_address = tenant_.decide(flow_);
  if (by_address.allowed && !by_address.by_name && !rules.denies_names() &&
      !rules.policy.intercepts) {
    is_unseen_ = true;
    admit(Protocol::tcp, std::nullopt);
    co_return co_await relay();
  }

  // One that is denied is heard out too, so that an HTTP client can be told why.
  const Duration turn = is_web_port(flow_.port) ? kClientsTurnOnTheWeb : kClientsTurn;
  const bool has_spoken = co_await finishes_within(turn, until_it_speaks(guest_));
  if (!has_spoken && !by_address.allowed) co_return co_await carry_other(by_address);
  if (!has_spoken && co_await upstream_speaks_first(until_it_speaks(guest_)))
    co_return co_await relay();
  if (!co_await finishes_within(is_web_port(flow_.port) ? kOpeningLimit : 1s, sniff_protocol())) {
    const bool is_cut_short =
        is_web_port(flow_.port) || first_bytes_.data().starts_with("\x16\x03");
    opening_.kind = is_cut_short ? ProtocolSniff::Kind::malformed : ProtocolSniff::Kind::other;
  }

  if (opening_.kind == ProtocolSniff::Kind::tls) co_return co_await carry_tls(opening_.server_name);
  first_bytes_.give_back(guest_);
  const EgressDecision decision = tenant_.decide(flow_);
  const bool is_for_proxy = opening_.kind == ProtocolSniff::Kind::to_proxy;
  if (is_for_proxy && decision.allowed && !decision.by_name) {
    is_unseen_ = true;
    if (admit(Protocol::tcp, opening_.server_name).allowed) co_return co_await relay();
    co_return abort();
  }
  if (opening_.kind == ProtocolSniff::Kind::http || is_for_proxy)
    co_return co_await relay_http(*this);
  co_await carry_other(decision);
}

Task<> ProxyConnection::sniff_protocol() {
  while (opening_.kind == ProtocolSniff::Kind::undecided) {
    const bool has_more = co_await first_bytes_.fill(guest_);
    // A guest that has ended its side can add no name to what it has said.
    opening_ = has_more ? ProtocolSniff::of(first_bytes_.data(), tenant_.dialer().tls())
                        : ProtocolSniff{ProtocolSniff::Kind::other};
  }
}

// As with SSH, SMTP and MySQL, which have no name to check.
Task<bool> ProxyConnection::upstream_speaks_first(Task<> timeout) {
  if (!admit(Protocol::tcp, std::nullopt).allowed)
    throw Error(Code::forbidden, "no longer allowed");
  Stream* dialled = co_await upstream();
  bool has_spoken = false;
  co_await race(peek(*dialled, has_spoken), std::move(timeout));
  co_return has_spoken;
}

Task<> ProxyConnection::carry_tls(std::string server_name) {
  Flow flow = flow_;
  flow.name = server_name;
  const bool intercepts = tenant_.rules().intercepts(flow);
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
      tenant_.certificates_for(server_name.empty() ? flow_.address.address() : server_name);
  Task<> handshake = tenant_.dialer().tls().accept(guest_, first_bytes_.data(), leaf, issuer);
  co_await with_deadline(kOpeningLimit, "TLS", std::move(handshake));
  co_await relay_http(*this);
}

Task<> ProxyConnection::carry_other(const EgressDecision& by_address) {
  constexpr Duration kSitesTurn = 5s;
  EgressDecision refusal = by_address;
  if (by_address.allowed && opening_.kind == ProtocolSniff::Kind::malformed) {
    refusal = {false, "malformed TLS or HTTP"};
  } else if (by_address.allowed) {
    // Where sites share addresses, nothing gets through that could hide the name it is meant for.
    const bool is_suspect = by_address.by_name && !is_nameless_port(flow_.port);
    is_unseen_ = !by_address.by_name;
    if (!is_suspect || co_await upstream_speaks_first(sleep_for(kSitesTurn))) {
      if (admit(Protocol::tcp, std::nullopt).allowed) co_return co_await relay();
      co_return abort();
    }
    refusal = {false, "neither HTTP nor TLS, so its name cannot be checked", false,
               to_text(json::object{{"ip", flow_.address.address()}})};
  }
  refuse(Protocol::tcp, "", refusal);
  abort();
}

Task<> ProxyConnection::send_out(std::string_view bytes) {
  co_await upstream_.value().write(bytes);
  co_await tenant_.meter(entry_->sent_bytes, bytes.size());
}

Task<> ProxyConnection::send_in(std::string_view bytes) {
  co_await guest_.write(bytes);
  co_await tenant_.meter(entry_->received_bytes, bytes.size());
}

Task<> ProxyConnection::copy(Stream& from, bool outward, int& directions_open) {
  for (ReadBuffer buffer; co_await buffer.fill(from); buffer.consume(buffer.data().size())) {
    Task<> sent = outward ? send_out(buffer.data()) : send_in(buffer.data());
    co_await std::move(sent);
  }
  (outward ? upstream_.value() : guest_).shutdown_write();
  if (--directions_open > 0) co_await sleep_forever();
}

Task<> ProxyConnection::relay() {
  Stream* dialled = co_await upstream();
  int directions_open = 2;
  co_await race(copy(guest_, true, directions_open), copy(*dialled, false, directions_open));
}

}  // namespace space::gateway
