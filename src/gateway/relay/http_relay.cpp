#include "gateway/relay/http_relay.hpp"

#include <set>

#include "gateway/recording/tape.hpp"
#include "gateway/relay/secret_redactor.hpp"
#include "http/relay.hpp"

namespace space::gateway {
namespace {

size_t count_of(const http::Headers& headers, std::string_view name) {
  return std::ranges::count(headers, name, &http::Headers::Field::first);
}

// Masks secrets in a response.
class Redacting final : public Responder {
 public:
  Redacting(std::vector<std::string> secrets, Responder& next)
      : redactor_(std::move(secrets)), next_(next) {}

  void start(ResponseHead head) override {
    head.headers = masked(head.headers);
    next_.start(std::move(head));
  }

  Task<> write(std::string_view piece) override {
    co_await next_.write(redactor_.feed(piece, false));
  }

  Task<> finish(std::string_view last_piece, const http::Headers& trailers) override {
    co_await next_.finish(redactor_.feed(last_piece, true), masked(trailers));
  }

 private:
  http::Headers masked(const http::Headers& headers) const {
    http::Headers clean;
    for (const auto& [name, value] : headers)
      clean.add(redactor_.mask(name), name == "content-length" ? value : redactor_.mask(value));
    return clean;
  }

  SecretRedactor redactor_;
  Responder& next_;
};

void remove_hop_by_hop(http::Headers& headers, bool has_body) {
  const bool takes_trailers = headers.lists("te", "trailers");
  // Only WebSocket upgrades are forwarded. Any other, such as to HTTP/2, could carry requests for
  // hosts that have not been checked.
  const bool upgrades = headers.lists("upgrade", "websocket") && !has_body;
  headers = http::without_hop_by_hop(headers);
  if (takes_trailers) headers.add("te", "trailers");
  if (upgrades) http::add_upgrade_headers(headers, "websocket");
}

}  // namespace

std::optional<std::string> host_of(const http::Request& request, int64_t port, bool& port_matches) {
  const http::Headers& headers = request.headers;
  const auto coding = headers.get("transfer-encoding");
  const std::string_view length = headers.get("content-length").value_or("0");
  if (count_of(headers, "host") > 1 ||
      count_of(headers, "content-length") + count_of(headers, "transfer-encoding") > 1 ||
      (coding && to_lower(*coding) != "chunked") || !parse_number<uint64_t>(length) ||
      headers.lists("connection", "host") || !request.target.starts_with('/') ||
      request.method == "CONNECT" ||
      cat(request.method, request.target).find_first_of(" \t") != std::string::npos) {
    return std::nullopt;
  }
  const std::string_view host = headers.get("host").value_or("");
  const size_t colon = host.find(':');
  const auto named_port =
      colon == std::string_view::npos ? port : parse_number<int64_t>(host.substr(colon + 1));
  if (!named_port) return std::nullopt;
  port_matches = named_port == port;
  return host.empty() || IpNetwork::parse(host.substr(0, colon)) ? ""
                                                                 : host_name(host.substr(0, colon));
}

Protocol HttpRelay::protocol() const {
  return connection_.is_intercepted() ? Protocol::https : Protocol::http;
}

HttpRelay::Refusal HttpRelay::deny(int status, const std::string& host, std::string why) {
  connection_.log_denial(protocol(), host, {false, why});
  return {status, std::move(why)};
}

Task<> HttpRelay::refuse(Refusal refusal, Responder& guest) {
  guest.start({refusal.status, {{"content-type", "text/plain"}, {"connection", "close"}}});
  co_await guest.finish(cat("SPACE gateway: ", refusal.text, '\n'), {});
}

Task<> HttpRelay::refuse_malformed(std::string problem, Responder& guest) {
  if (connection_.is_intercepted())
    connection_.suggest_exemption("on this port, what TLS carries must be HTTP");
  deny(400, "", "malformed TLS or HTTP");
  return refuse({400, std::move(problem)}, guest);
}

Task<bool> HttpRelay::serve(http::Request request, RequestBody& body, GuestResponder& guest) {
  std::optional<Refusal> refusal;
  try {
    refusal = co_await answer(std::move(request), body, guest);
  } catch (const Error& error) {
    connection_.log_error(error);
    if (guest.has_sent_head() || is_stale_connection(error)) throw;
    refusal = {
        502, cat(is_recording_error(error) ? "" : "the site could not be reached: ", error.what())};
  }
  if (refusal) co_await refuse(*refusal, guest);
  co_return !refusal;
}

Task<std::optional<HttpRelay::Refusal>> HttpRelay::answer(http::Request request, RequestBody& body,
                                                          Responder& guest) {
  SandboxEgress& egress = connection_.egress();
  Admitted call{std::move(request)};
  const auto host = host_of(call.request, connection_.flow().port, call.port_matches);
  if (!host) {
    deny(400, "", "malformed TLS or HTTP");
    co_return Refusal{400, "the request's Host, target or length is ambiguous"};
  }
  if (!connection_.is_intercepted()) co_await connection_.locate(*host);
  if (auto refusal = admit(call, *host)) co_return refusal;
  remove_hop_by_hop(call.request.headers, !body.at_end());

  if (const std::shared_ptr<Player> player = egress.player()) {
    if (co_await player->replay(call.request, call.url, body, guest)) co_return std::nullopt;
    constexpr size_t kMaxShown = 400;
    co_return deny(403, *host,
                   cat("the recording ", player->name(), " has no ",
                       cat(call.request.method, ' ', call.url).substr(0, kMaxShown)));
  }
  std::optional<Tape> tape;
  if (egress.recorder().is_on())
    tape.emplace(egress.recorder(), call.request, call.url, body, guest);
  if (auto refusal = inject_credentials(call)) co_return refusal;
  co_await fetch(call, tape ? static_cast<RequestBody&>(*tape) : body,
                 tape ? static_cast<Responder&>(*tape) : guest);
  co_return std::nullopt;
}

std::optional<HttpRelay::Refusal> HttpRelay::admit(Admitted& call, const std::string& host) {
  if (connection_.is_intercepted() && host != connection_.flow().name)
    return deny(403, host, "the Host is not the name that TLS was opened for");
  if (const EgressDecision decision = connection_.admit(protocol(), host); !decision.allowed) {
    return Refusal{403,
                   cat("denied by ", decision.rule,
                       decision.remedy.empty() ? "" : ". To allow it, add this to egress.allow: ",
                       decision.remedy)};
  }
  call.flow = connection_.flow();
  const bool is_usual_port = call.flow.port == (connection_.is_intercepted() ? 443 : 80);
  call.url = cat(name_of(protocol()), "://", host.empty() ? call.flow.address.address() : host,
                 is_usual_port ? "" : cat(':', call.flow.port), call.request.target);
  return std::nullopt;
}

// Adds the secret headers of each credential rule that matches. Returns a Refusal if a required
// secret is unavailable.
std::optional<HttpRelay::Refusal> HttpRelay::inject_credentials(Admitted& call) {
  if (!connection_.is_intercepted()) return std::nullopt;
  http::Request& request = call.request;
  // A gRPC server answers a compressed message in kind, which would hide an echoed secret.
  if (const std::string& host = call.flow.name.value();
      request.headers.get("grpc-encoding").value_or("identity") != "identity" &&
      connection_.egress().has_credential_rule(host))
    return deny(403, host, "gRPC may not be compressed to a host that gets a credential");
  std::set<std::string> injected;
  for (const CredentialRule& rule : connection_.egress().rules().policy.credential_rules) {
    if (rule.host != call.flow.name || !call.port_matches || rule.port != call.flow.port ||
        !rule.matches(request.method, request.target))
      continue;
    for (const auto& [header, id] : rule.headers) {
      if (!injected.insert(header).second) continue;
      const Secret* secret = connection_.egress().secret(id);
      if (secret == nullptr || secret->header_value.empty())
        return deny(
            secret != nullptr && secret->is_out_of_reach ? 503 : 403, rule.host,
            cat("the credential of rule ", quote(rule.id), " is missing, invalid or out of reach"));
      request.headers.remove(header);
      request.headers.add(header, secret->header_value);
    }
  }
  return std::nullopt;
}

Task<> HttpRelay::fetch(Admitted& call, RequestBody& body, Responder& responder) {
  SandboxEgress& egress = connection_.egress();
  const std::string& host = call.flow.name.value();
  const Fetch from_site = [&](Responder& to) {
    return origin_.send(call.flow, call.request, body, to);
  };

  if (connection_.is_intercepted() && egress.has_credential_rule(host)) {
    // Mask all of this host's secrets, even if this request carries none, because the server may
    // echo a secret that an earlier request sent. For the same reason, nothing of it is cached.
    std::vector<std::string> secrets = egress.secret_encodings(host);
    if (!secrets.empty()) {
      // A compressed response would hide an echoed secret.
      call.request.headers.remove("accept-encoding");
      call.request.headers.add("accept-encoding", "identity");
      call.request.headers.remove("grpc-accept-encoding");
    }
    Redacting redacting{std::move(secrets), responder};
    co_return co_await from_site(redacting);
  }
  // Only a certificate or our own DNS shows that the server is the URL's. A guest could otherwise
  // plant any answer for the other sandboxes.
  const bool is_authentic = call.port_matches && (connection_.is_intercepted() ||
                                                  std::ranges::count(call.flow.resolved, host) > 0);
  const std::shared_ptr<HttpCache> cache = egress.cache();
  if (!cache || !is_authentic) co_return co_await from_site(responder);
  co_await cache->serve(call.request, call.url, !body.at_end(), from_site, responder);
}

}  // namespace space::gateway
