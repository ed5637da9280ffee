#include "oci/repository.hpp"

#include <condition_variable>

#include "base/crypto.hpp"
#include "base/field.hpp"
#include "http/message.hpp"
#include "model/identity_token.hpp"
#include "oci/challenge.hpp"

namespace space::oci {

namespace {

constexpr int kMaxRedirects = 10;
// This counts only attempts in a row that brought no new bytes.
constexpr int kMaxAttempts = 4;
constexpr size_t kMaxTokenResponse = 256 * kKiB;
constexpr const char* kAcceptManifests =
    "Accept: application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json";

// Returns the scheme, host and port of a URL. Two spellings of one origin count as two origins,
// which at worst withholds the login.
std::string origin_of(std::string_view url) {
  const size_t slashes = url.find("://");
  if (slashes == std::string_view::npos) return {};
  return to_lower(url.substr(0, url.find('/', slashes + 3)));
}

// Returns the message in a registry's error document. Any other body is not shown, because it may
// come from a service that the user could not reach directly.
std::string explanation_in(const std::string& body) {
  try {
    const json::value document = parse_json(body, "the error");
    const std::vector<Field> errors = Field{document}["errors"].items();
    return errors.empty() ? "" : cat(' ', quote(errors[0]["message"].as<std::string>()));
  } catch (const Error&) {
    return {};
  }
}

Error failure_of(const Response& response) {
  if (!response.problem.empty()) return Error(Code::failed_precondition, response.problem);
  const std::string message =
      cat("the registry answered ", response.status, explanation_in(response.error_body));
  if (response.status == 401 || response.status == 403) return Error(Code::unauthorized, message);
  if (response.status != 429) return Error(Code::failed_precondition, message);
  const auto wait = response.headers.find("retry-after");
  return Error(Code::rate_limited, message)
      .with("retry_after", wait == response.headers.end() ? "" : wait->second);
}

// Returns the challenge that we can answer, preferring the one that needs no login.
std::optional<Challenge> challenge_in(const Response& refusal) {
  std::optional<Challenge> basic;
  for (auto [header, end] = refusal.headers.equal_range("www-authenticate"); header != end;
       ++header) {
    Challenge challenge = Challenge::parse(header->second);
    if (challenge.scheme == "bearer") return challenge;
    if (challenge.scheme == "basic") basic = std::move(challenge);
  }
  return basic;
}

std::string token_in(const std::string& body) {
  const json::value document = parse_json(body, "the registry's token");
  const Field fields{document, "token"};
  auto token = fields["token"].value_or(std::string{});
  if (token.empty()) token = fields["access_token"].value_or(std::string{});
  if (token.empty() || has_control_characters(token))
    throw Error(Code::failed_precondition, "the registry's token service sent no valid token");
  return token;
}

void pause_for(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_for(lock, stop, duration, [] { return false; });
  throw_if_stopped(stop);
}

}  // namespace

Repository::Repository(const Endpoint& endpoint, const std::optional<RegistryLogin>& login,
                       Certificates certificates, const std::stop_token& stop)
    : name_(endpoint.reference.repository), client_(std::move(certificates), endpoint.is_insecure) {
  const std::string& registry = endpoint.reference.registry;
  const std::string host = registry == "docker.io" ? "registry-1.docker.io" : registry;
  origin_ = "https://" + host;
  if (login && login->username == kIdentityTokenUser) {
    refresh_token_ = login->password;
  } else if (login) {
    append_base64(basic_ = "Basic ", cat(login->username, ':', login->password));
  }
  if (!endpoint.is_insecure) return;
  // Only trying tells whether such a registry speaks TLS.
  const Response probe = client_.get({.url = origin_ + "/v2/"}, stop);
  if (probe.status == 0) {
    origin_ = "http://" + host;
  } else {
    zone_ = probe.zone;
  }
}

void Repository::download(const std::string& path, const Sink& sink, const std::stop_token& stop) {
  int64_t done = 0;
  for (int attempt = 1;; ++attempt) {
    const int64_t start = done;
    Request request{.url = cat(origin_, "/v2/", name_, '/', path)};
    if (path.starts_with("manifests/")) request.headers.emplace_back(kAcceptManifests);
    if (start > 0) request.headers.push_back(cat("Range: bytes=", start, '-'));
    int64_t received = 0;
    request.on_body = [&](long status, std::string_view bytes) {
      // A server that ignores the range sends everything again.
      const int64_t offset = (status == 206 ? start : 0) + received;
      received += std::ssize(bytes);
      bytes.remove_prefix(std::min<size_t>(done - offset, bytes.size()));
      done += std::ssize(bytes);
      sink(bytes);
    };
    const Reply reply = get_authorized(request, stop);
    if (reply.is_success()) return;
    if (done > start) attempt = 1;
    if (attempt == kMaxAttempts || !(reply.may_be_passing || reply.status >= 500))
      throw failure_of(reply);
    pause_for(125ms * (1 << attempt), stop);
  }
}

// A token may expire at any time, so any request may have to get a new one.
Repository::Reply Repository::get_authorized(const Request& request, const std::stop_token& stop) {
  Reply reply = follow(request, authorization(), stop);
  // A challenge from where a redirect has led could name any service to send the login to.
  if (reply.status != 401 || !reply.is_from_registry) return reply;
  if (std::optional<Reply> failure = authorize(reply, stop)) return std::move(*failure);
  return follow(request, authorization(), stop);
}

// Answers the challenge in `refusal`. If that fails, returns the reply that says why.
std::optional<Repository::Reply> Repository::authorize(const Response& refusal,
                                                       const std::stop_token& stop) {
  std::optional<Challenge> challenge = challenge_in(refusal);
  if (!challenge || (challenge->scheme == "basic" && basic_.empty())) return Reply{refusal};
  std::string value = basic_;
  if (challenge->scheme == "bearer") {
    const std::string& realm = challenge->parameters["realm"];
    const std::string& service = challenge->parameters["service"];
    if (origin_of(realm).empty())
      throw Error(Code::failed_precondition, "the registry names no URL for its token service");
    std::string body;
    const auto gather = [&](long /*status*/, std::string_view bytes) {
      if (body.append(bytes).size() > kMaxTokenResponse)
        throw Error(Code::failed_precondition, "the registry's token is too long");
    };
    const std::string query =
        cat("scope=", http::percent_encode(cat("repository:", name_, ":pull")),
            service.empty() ? "" : "&service=", http::percent_encode(service));
    Request request{.url = realm, .on_body = gather};
    if (refresh_token_.empty()) {
      request.url += cat(realm.find('?') == std::string::npos ? '?' : '&', query);
    } else {
      request.form = cat(query, "&client_id=space&grant_type=refresh_token&refresh_token=",
                         http::percent_encode(refresh_token_));
    }
    Reply reply = follow(std::move(request), basic_, stop);
    if (!reply.is_success()) return reply;
    value = "Bearer " + token_in(body);
  }
  const std::scoped_lock lock{mutex_};
  authorization_ = std::move(value);
  return std::nullopt;
}

// Makes a request and follows its redirects. Only the first origin gets `authorization` and the
// form.
Repository::Reply Repository::follow(Request request, const std::string& authorization,
                                     const std::stop_token& stop) {
  const std::string first_origin = origin_of(request.url);
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    const std::string origin = origin_of(request.url);
    Request hop = request;
    if (origin != first_origin) hop.form.clear();
    if (!authorization.empty() && origin == first_origin)
      hop.headers.push_back("Authorization: " + authorization);
    if (const std::scoped_lock lock{mutex_}; zone_) hop.closest = *zone_;
    Reply reply{client_.get(hop, stop), origin == origin_};
    // The first request is always to the registry.
    if (const std::scoped_lock lock{mutex_}; !zone_ && reply.status != 0) zone_ = reply.zone;
    if (reply.redirect.empty()) return reply;
    request.url = reply.redirect;
  }
  throw Error(Code::failed_precondition, "the registry redirects over ", kMaxRedirects, " times");
}

std::string Repository::authorization() const {
  const std::scoped_lock lock{mutex_};
  return authorization_;
}

}  // namespace space::oci
