#include "control/events/webhook_sender.hpp"

#include <future>
#include <thread>

#include <boost/url/parse.hpp>

#include "base/crypto.hpp"
#include "base/subprocess.hpp"
#include "http/client.hpp"

namespace space::control {
namespace {

constexpr std::string_view kSecretPrefix = "whsec_";
constexpr Duration kAttemptTimeout = 15s;

struct Receiver {
  bool has_tls = false;
  std::string host;
  int64_t port = 0;
  std::string authority;
  std::string target;
};

Receiver parse_receiver(const std::string& text) {
  check_text("url", text, 2048);
  const auto url = boost::urls::parse_uri(text);
  const bool has_tls = url && url->scheme_id() == boost::urls::scheme::https;
  if (!url || (!has_tls && url->scheme_id() != boost::urls::scheme::http) ||
      url->encoded_host().empty() || (url->has_port() && url->port_number() == 0))
    throw invalid_field("url", "must look like https://example.com/hooks");
  if (url->has_userinfo())
    throw invalid_field("url", "must have no user or password: check the signature instead");
  const int default_port = has_tls ? 443 : 80;
  const std::string host = url->host_address();
  return {has_tls, host_name(host).value_or(host),
          url->has_port() ? url->port_number() : default_port,
          std::string{url->encoded_host_and_port()},
          cat(url->encoded_path().empty() ? "/" : "", std::string{url->encoded_target()})};
}

Error denied_error(const Receiver& receiver, const EgressDecision& denial) {
  return invalid_field("url", "leads to ", quote(receiver.host), ", which is denied (", denial.rule,
                       ')');
}

// A tenant chooses the name, and so its name server. The lookup gets a thread of its own, since a
// slow one would keep the shared threads from their work, and cannot be cancelled.
Task<std::vector<Address>> resolve_apart(const Receiver& receiver) {
  std::packaged_task<std::vector<Address>()> lookup{
      [receiver] { return http::resolve(receiver.host, cat(receiver.port)); }};
  std::future<std::vector<Address>> addresses = lookup.get_future();
  Pipe done = make_pipe();
  std::thread{[work = std::move(lookup), closes_at_end = std::move(done.write)]() mutable {
    work();
  }}.detach();
  Stream ended{std::move(done.read)};
  ReadBuffer nothing;
  co_await nothing.fill(ended);
  co_return addresses.get();
}

std::string base64_of(std::string_view bytes) {
  std::string text;
  append_base64(text, bytes);
  return text;
}

std::optional<std::string> key_in(std::string_view secret) {
  if (!secret.starts_with(kSecretPrefix)) return std::nullopt;
  return from_base64(secret.substr(kSecretPrefix.size()));
}

// The message's id is the event's, so a receiver can tell a repeat by it.
void sign_as_standard(http::Request& request, const Delivery& delivery, std::string_view secret) {
  const std::string time = cat(now().time_since_epoch() / 1s);
  const std::string signed_text = cat(delivery.event_id, '.', time, '.', delivery.body);
  request.headers.add("webhook-id", delivery.event_id);
  request.headers.add("webhook-timestamp", time);
  request.headers.add("webhook-signature",
                      "v1," + base64_of(hmac_sha256(key_in(secret).value(), signed_text)));
}

void sign_as_e2b(http::Request& request, const Delivery& delivery, std::string_view secret) {
  std::string signature = base64_of(sha256(cat(secret, delivery.body)));
  std::ranges::replace(signature, '+', '-');
  std::ranges::replace(signature, '/', '_');
  std::erase(signature, '=');
  request.headers.add("e2b-webhook-id", delivery.webhook_id.str());
  request.headers.add("e2b-delivery-id", delivery.id.str());
  request.headers.add("e2b-signature-version", "v1");
  request.headers.add("e2b-signature", signature);
}

std::string secret_context(const Webhook& webhook) { return cat("webhook ", webhook.id); }

}  // namespace

std::string WebhookSender::new_signing_secret() {
  return cat(kSecretPrefix, base64_of(random_bytes(32)));
}

std::string WebhookSender::seal_secret(const Webhook& webhook, std::string_view secret) const {
  check_text("secret", secret, 256);
  if (!webhook.is_e2b && key_in(secret).value_or("").size() < 24)
    throw invalid_field("secret", "must be whsec_ followed by at least 24 bytes in base64");
  return sealer_.seal_setting(secret_context(webhook), secret);
}

std::string WebhookSender::secret_of(const Webhook& webhook) const {
  if (auto secret = sealer_.unseal_setting(secret_context(webhook), webhook.sealed_secret))
    return std::move(*secret);
  throw Error(Code::failed_precondition,
              "the webhook's secret was encrypted with another key: give it a new secret");
}

gateway::UpstreamDialer& WebhookSender::dialer() {
  return dialer_ ? *dialer_ : dialer_.emplace(settings_);
}

void WebhookSender::check_url(const std::string& url, Firewall firewall) {
  const Receiver receiver = parse_receiver(url);
  const EgressRules rules{.firewall = std::move(firewall)};
  const auto address = IpNetwork::parse(receiver.host == "localhost" ? "127.0.0.1" : receiver.host);
  if (const auto denial = address
                              ? rules.denial(dialer().platform_policy(), *address, receiver.port)
                              : rules.denial(receiver.host))
    throw denied_error(receiver, *denial);
}

Task<DeliveryAttempt> WebhookSender::send(const Webhook& webhook, const Delivery& delivery,
                                          Firewall firewall) {
  DeliveryAttempt attempt{now()};
  try {
    attempt.status = co_await with_deadline(kAttemptTimeout, "the receiver",
                                            post(webhook, delivery, std::move(firewall)));
  } catch (...) {
    attempt.error = Error::from_unless_cancelled().what();
  }
  co_return attempt;
}

// Returns the receiver's status. A redirect is not followed, and the answer's body is not read.
Task<int> WebhookSender::post(const Webhook& webhook, const Delivery& delivery, Firewall firewall) {
  const Receiver receiver = parse_receiver(webhook.url);
  const EgressRules rules{.firewall = std::move(firewall)};
  if (const auto denial = rules.denial(receiver.host)) throw denied_error(receiver, *denial);
  // The connection goes to an address that was checked here, so DNS cannot get around the check.
  std::vector<IpNetwork> allowed;
  EgressDecision refusal{false, "it has no IPv4 address"};
  for (const Address& found : co_await resolve_apart(receiver)) {
    if (found.family() != AF_INET) continue;
    const IpNetwork address = IpNetwork::parse(found.ip()).value();
    if (const auto denial = rules.denial(dialer().platform_policy(), address, receiver.port)) {
      refusal = *denial;
    } else {
      allowed.push_back(address);
    }
  }
  if (allowed.empty()) throw denied_error(receiver, refusal);
  // Each retry takes the next address, in case one of them is dead.
  const Flow flow{allowed.at(delivery.attempts % allowed.size()), receiver.port,
                  std::vector{receiver.host}, receiver.host};
  Stream stream = co_await dialer().dial(flow);
  if (receiver.has_tls) {
    const std::vector<std::string> protocols{"http/1.1"};
    co_await dialer().tls().connect(stream, receiver.host, protocols);
  }
  http::Request request{"POST", receiver.target};
  request.headers.add("content-type", "application/json");
  request.headers.add("user-agent", "space");
  request.headers.add("connection", "close");
  request.body = delivery.body;
  (webhook.is_e2b ? sign_as_e2b : sign_as_standard)(request, delivery, secret_of(webhook));
  http::Client client{std::move(stream), receiver.authority};
  co_return (co_await client.begin(std::move(request))).status;
}

}  // namespace space::control
