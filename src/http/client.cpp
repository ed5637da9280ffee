#include "http/client.hpp"

#include <netdb.h>

#include <boost/url/parse.hpp>

#include "base/defer.hpp"
#include "http/tls.hpp"

namespace space::http {
namespace {

constexpr Duration kConnectTimeout = 10s;

Task<Stream> connect_to_any(std::vector<Address> addresses) {
  for (size_t i = 0;; ++i) {
    try {
      co_return co_await with_deadline(kConnectTimeout, "connecting", connect(addresses.at(i)));
    } catch (const Error&) {
      if (i + 1 >= addresses.size()) throw;
    }
  }
}

Task<> start_tls(Stream& stream, std::string host) {
  // Created on first use, because loading the root certificates takes longer than most requests.
  static const Tls tls;
  try {
    co_await with_deadline(kConnectTimeout, "the TLS handshake", tls.connect(stream, host));
  } catch (const Error& error) {
    if (error.code() != Code::unavailable) throw;
    throw Error(Code::failed_precondition, "cannot speak TLS with ", host, " (", error.what(),
                "): for an authority of your own, set SSL_CERT_FILE");
  }
}

}  // namespace

std::vector<Address> resolve(const std::string& host, const std::string& port) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &first)) {
    throw Error(Code::unavailable, "cannot resolve ", quote(host), ": ", ::gai_strerror(error));
  }
  const Defer release{[&] { ::freeaddrinfo(first); }};
  std::vector<Address> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    addresses.push_back(Address::of_raw(entry->ai_addr, entry->ai_addrlen));
  }
  return addresses;
}

Task<std::unique_ptr<Client>> Client::connect_to(std::string url) {
  const auto parts = boost::urls::parse_uri(url);
  const bool has_tls = parts && parts->scheme_id() == boost::urls::scheme::https;
  if (!parts || (!has_tls && parts->scheme_id() != boost::urls::scheme::http) ||
      parts->encoded_host().empty()) {
    throw Error(Code::invalid_argument, quote(url), " is not a URL such as http://127.0.0.1:8080");
  }
  std::string port = has_tls ? "443" : "80";
  if (parts->has_port()) port = parts->port();
  auto addresses = co_await offload([&] { return resolve(parts->host_address(), port); });
  Stream stream = co_await connect_to_any(std::move(addresses));
  if (has_tls) co_await start_tls(stream, parts->host_address());
  auto client =
      std::make_unique<Client>(std::move(stream), std::string{parts->encoded_host_and_port()});
  client->prefix_ = std::string{parts->encoded_path()};
  if (client->prefix_.ends_with('/')) client->prefix_.pop_back();
  co_return client;
}

Task<> Client::send_head(Request request) {
  request.headers.add("host", host_);
  request.target.insert(0, prefix_);
  co_await stream_.write(request_head(request), request.body);
}

Task<Response> Client::begin(Request request) {
  if (request.method != "GET") request.headers.add("content-length", cat(request.body.size()));
  co_await send_head(std::move(request));
  co_return co_await reader_.read_response();
}

}  // namespace space::http
