#include "cluster/kubernetes.hpp"

namespace space::cluster {

namespace {

constexpr size_t kMaxKubernetesReply = 64 * kMiB;

std::string kubernetes_variable(const char* name) {
  if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  throw Error(Code::invalid_argument, "--placement kubernetes needs ", name, ", which a pod has");
}

std::string account_file(const fs::path& account, const char* name) {
  try {
    return std::string{trim(read_file(account / name))};
  } catch (const Error& error) {
    throw Error(Code::failed_precondition, "check --kubernetes-account-dir: ", error.what());
  }
}

}  // namespace

void KubernetesClient::Reply::require(std::string_view action) const {
  if (status / 100 == 2) return;
  const json::value* message = body.is_object() ? body.as_object().if_contains("message") : nullptr;
  // Kubernetes also answers 403 when a resource quota is exhausted, so 403 maps to no_capacity.
  throw Error(status == 403                    ? Code::no_capacity
              : status == 429 || status >= 500 ? Code::unavailable
                                               : Code::failed_precondition,
              "Kubernetes would not ", action, " (", status, "): ",
              message != nullptr && message->is_string() ? message->as_string().c_str() : "");
}

KubernetesClient::KubernetesClient(fs::path account)
    : account_(std::move(account)),
      host_(kubernetes_variable("KUBERNETES_SERVICE_HOST")),
      tls_(account_file(account_, "ca.crt")) {
  url_ = cat("http://", host_.find(':') == std::string::npos ? host_ : cat('[', host_, ']'), ':',
             kubernetes_variable("KUBERNETES_SERVICE_PORT"), "/api/v1/namespaces/",
             http::percent_encode(account_file(account_, "namespace")));
}

Task<std::unique_ptr<http::Client>> KubernetesClient::send(std::string method, std::string suffix,
                                                           json::value body, int& status) {
  auto client = co_await http::Client::connect_to(url_);
  client->stream().set_read_timeout(30s);
  client->stream().set_write_timeout(30s);
  co_await tls_.connect(client->stream(), host_);
  http::Request request{.method = std::move(method),
                        .target = "/pods" + suffix,
                        .body = body.is_null() ? "" : to_text(body)};
  // The token is read for every request, because the kubelet rotates it before it expires.
  request.headers.add("authorization", "Bearer " + account_file(account_, "token"));
  request.headers.add("content-type", "application/json");
  status = (co_await client->begin(std::move(request))).status;
  co_return client;
}

Task<KubernetesClient::Reply> KubernetesClient::request(std::string method, std::string suffix,
                                                        json::value body) {
  Reply reply;
  const auto client =
      co_await send(std::move(method), std::move(suffix), std::move(body), reply.status);
  const std::string text = co_await client->reader().read_body(kMaxKubernetesReply);
  if (text.starts_with('{')) reply.body = parse_json(text, "the answer of Kubernetes");
  co_return reply;
}

Task<> KubernetesClient::watch(std::string query, std::function<void(const json::value&)> handle) {
  constexpr Duration kWatchDuration = 4min;
  int status = 0;
  const auto client = co_await send(
      "GET",
      cat(query, "&watch=true&allowWatchBookmarks=true&timeoutSeconds=", kWatchDuration / 1s), {},
      status);
  if (status != 200) {
    handle(json::object{{"type", "ERROR"}, {"object", json::object{{"code", status}}}});
    co_return;
  }
  client->stream().set_read_timeout(kWatchDuration + 30s);
  std::string pending;
  for (;;) {
    const std::string_view piece = co_await client->reader().read_some();
    if (piece.empty()) break;
    pending += piece;
    if (pending.size() > kMaxKubernetesReply)
      throw Error(Code::too_large, "an event of Kubernetes has no end");
    for (size_t end = pending.find('\n'); end != std::string::npos; end = pending.find('\n')) {
      handle(parse_json(std::string_view{pending}.substr(0, end), "an event of Kubernetes"));
      pending.erase(0, end + 1);
    }
  }
}

}  // namespace space::cluster
