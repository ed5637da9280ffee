#include "gateway/upstream_dialer.hpp"

#include <ifaddrs.h>
#include <netinet/in.h>

#include <boost/url/parse.hpp>

#include "base/crypto.hpp"
#include "base/defer.hpp"
#include "http/client.hpp"

namespace space::gateway {
namespace {

constexpr Duration kConnectTimeout = 30s;

std::vector<IpNetwork> own_addresses() {
  ifaddrs* first = nullptr;
  check(::getifaddrs(&first), "list this host's addresses");
  const Defer release{[&] { ::freeifaddrs(first); }};
  std::vector<IpNetwork> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET)
      addresses.push_back(
          IpNetwork::parse(Address::of_raw(entry->ifa_addr, sizeof(sockaddr_in)).ip()).value());
  }
  return addresses;
}

}  // namespace

void enable_tcp_keepalive(int socket) { set_tcp_keepalive(socket, 60s, 15s); }

Proxy Proxy::parse(std::string_view text) {
  const auto url = boost::urls::parse_uri(text);
  // The message does not repeat the URL, which may contain a password.
  if (!url || url->scheme_id() != boost::urls::scheme::http || url->encoded_host().empty())
    throw Error(Code::invalid_argument,
                "--egress-proxy must look like http://[USER:PASSWORD@]HOST:PORT");
  Proxy proxy{cat("http://", std::string{url->encoded_host_and_port()})};
  if (url->has_userinfo())
    append_base64(proxy.authorization = "Basic ", cat(url->user(), ':', url->password()));
  return proxy;
}

UpstreamDialer::UpstreamDialer(Settings settings) : settings_(std::move(settings)) {
  if (!settings_.proxy.empty()) proxy_ = Proxy::parse(settings_.proxy);
  for (const std::string& range : settings_.opened_ranges)
    platform_policy_.opened.push_back(IpNetwork::parse(range).value());
  platform_policy_.api_ports = settings_.api_ports;
}

const PlatformPolicy& UpstreamDialer::platform_policy() {
  if (const auto time = std::chrono::steady_clock::now(); time - addresses_read_at_ > 1s) {
    platform_policy_.node = own_addresses();
    addresses_read_at_ = time;
  }
  return platform_policy_;
}

std::vector<Address> UpstreamDialer::name_servers() const {
  constexpr size_t kMaxServers = 3;
  std::string text = read_file(settings_.resolv_conf);
  std::ranges::replace(text, '\t', ' ');
  std::vector<Address> servers;
  for (const std::string_view line : split(without_bom(text), '\n')) {
    const std::vector<std::string_view> words = split(trim(line), ' ');
    if (words.size() < 2 || to_lower(words[0]) != "nameserver" || servers.size() == kMaxServers)
      continue;
    if (const auto address = IpNetwork::parse(words[1]))
      servers.push_back(Address::of_ip(address->address(), 53));
  }
  if (servers.empty())
    throw Error(Code::unavailable, "the host's resolver settings name no server");
  return servers;
}

Task<Stream> UpstreamDialer::dial(Flow flow) {
  const bool is_opened_range =
      std::ranges::any_of(platform_policy_.opened,
                          [&](const IpNetwork& range) { return range.contains(flow.address); });
  // The proxy is given the IP address unless the operator has chosen `proxy_by_name`, because a
  // proxy resolves a name itself, to an address that we have not checked.
  const bool dial_by_name =
      settings_.proxy_by_name && flow.name && std::ranges::count(flow.resolved, *flow.name) > 0;
  Task<Stream> dialling =
      proxy_ && !is_opened_range
          ? tunnel(cat(dial_by_name ? *flow.name : flow.address.address(), ':', flow.port))
          : connect(Address::of_ip(flow.address.address(), static_cast<uint16_t>(flow.port)));
  Stream upstream = co_await with_deadline(kConnectTimeout, "connecting", std::move(dialling));
  enable_tcp_keepalive(upstream.fd());
  co_return upstream;
}

Task<Stream> UpstreamDialer::tunnel(std::string target) const {
  const auto client = co_await http::Client::connect_to(proxy_->url);
  http::Request request{"CONNECT", target, {{"host", target}}};
  if (!proxy_->authorization.empty())
    request.headers.add("proxy-authorization", proxy_->authorization);
  co_await client->stream().write(http::request_head(request));
  const http::Response answer = co_await client->reader().read_response(/*to_head_request=*/true);
  if (answer.status / 100 != 2)
    throw Error(Code::unavailable, "the node's proxy answered ", answer.status);
  client->reader().give_back();
  co_return std::move(client->stream());
}

}  // namespace space::gateway
