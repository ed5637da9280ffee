#include "oci/http_client.hpp"

#include <arpa/inet.h>
#include <netdb.h>

namespace space::oci {

namespace {

using blobs::libcurl;

constexpr long kConnectSeconds = 30;
constexpr long kStallSeconds = 60;
constexpr long kReceiveBuffer = 256 * kKiB;
constexpr size_t kMaxErrorBody = 16 * kKiB;
constexpr size_t kMaxHeaderBytes = 256 * kKiB;

// What libcurl's callbacks share during one request.
struct Transfer {
  const Request& request;
  const std::stop_token& stop;
  CURL* handle;
  std::string proxy;
  Response response;
  size_t header_bytes = 0;
  bool was_too_close = false;
  bool has_enough = false;   // The rest of an error's body is not wanted.
  std::exception_ptr error;  // An exception cannot pass through libcurl.
};

size_t receive_header(const char* bytes, size_t /*size*/, size_t count, Transfer* transfer) {
  transfer->header_bytes += count;
  if (transfer->header_bytes > kMaxHeaderBytes) return 0;
  const std::string_view line{bytes, count};
  // A proxy's response, or an interim one, may have come first.
  if (line.starts_with("HTTP/")) transfer->response.headers.clear();
  if (const size_t colon = line.find(':'); colon != std::string_view::npos)
    transfer->response.headers.emplace(to_lower(line.substr(0, colon)),
                                       trim(line.substr(colon + 1)));
  return count;
}

size_t receive_body(const char* bytes, size_t /*size*/, size_t count, Transfer* transfer) {
  Response& response = transfer->response;
  libcurl().getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &response.status);
  if (!response.is_success() || !transfer->request.on_body) {
    transfer->has_enough = response.error_body.append(bytes, count).size() > kMaxErrorBody;
    return transfer->has_enough ? 0 : count;
  }
  try {
    transfer->request.on_body(response.status, {bytes, count});
    return count;
  } catch (...) {
    transfer->error = std::current_exception();
    return 0;
  }
}

int report_progress(Transfer* transfer, curl_off_t /*to_receive*/, curl_off_t /*received*/,
                    curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  return transfer->stop.stop_requested() ? 1 : 0;
}

// The address is checked here, after the name has been resolved, so DNS cannot get around the
// check.
curl_socket_t open_socket(Transfer* transfer, curlsocktype /*purpose*/, curl_sockaddr* peer) {
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(&peer->addr, peer->addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  const std::optional<IpNetwork> address = IpNetwork::parse(text.data());
  // Only a link-local address has a scope after it, which does not parse.
  const Zone zone = address ? zone_of(*address) : Zone::link_local;
  // The operator chose the proxy, so it may be anywhere.
  if (transfer->proxy.empty() && zone > transfer->request.closest) {
    transfer->was_too_close = true;
    return CURL_SOCKET_BAD;
  }
  return ::socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
}

std::string host_in(std::string_view authority) {
  authority.remove_prefix(authority.rfind('@') + 1);
  return to_lower(authority.starts_with('[') ? authority.substr(1, authority.find(']') - 1)
                                             : authority.substr(0, authority.find(':')));
}

// NO_PROXY lists domains, addresses and networks, or is "*".
bool is_exempt_from_proxy(const std::string& host) {
  const std::optional<IpNetwork> address = IpNetwork::parse(host);
  std::string list = to_lower(first_variable({"no_proxy", "NO_PROXY"}));
  std::ranges::replace(list, ' ', ',');
  return std::ranges::any_of(split(list, ','), [&](std::string_view entry) {
    if (entry == "*") return true;
    if (!address) return cat('.', host).ends_with(cat(entry.starts_with('.') ? "" : ".", entry));
    const std::optional<IpNetwork> network = IpNetwork::parse(std::string{entry});
    return network && network->contains(*address);
  });
}

// libcurl would not read HTTP_PROXY in upper case, would use a proxy even for this machine, and
// would not tell us whether a connection leads to the proxy.
std::string proxy_for(std::string_view url) {
  const std::string_view rest = url.substr(url.find("//") + 2);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  if (is_localhost(authority) || is_exempt_from_proxy(host_in(authority))) return {};
  return url.starts_with("https:") ? first_variable({"HTTPS_PROXY", "https_proxy"})
                                   : first_variable({"HTTP_PROXY", "http_proxy"});
}

bool is_network_fault(CURLcode code) {
  constexpr std::array kFaults{
      CURLE_COULDNT_CONNECT, CURLE_OPERATION_TIMEDOUT, CURLE_PARTIAL_FILE,
      CURLE_RECV_ERROR,      CURLE_SEND_ERROR,         CURLE_GOT_NOTHING,
      CURLE_HTTP2,           CURLE_HTTP2_STREAM,       CURLE_SSL_CONNECT_ERROR};
  return std::ranges::count(kFaults, code) > 0;
}

}  // namespace

bool is_localhost(std::string_view authority) {
  const std::string_view host = authority.substr(0, authority.find(':'));
  // Before an "@" there is only a user's name.
  return (host == "localhost" || host == "127.0.0.1") && authority.find('@') == std::string::npos;
}

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return {};
}

Response HttpClient::get(const Request& request, const std::stop_token& stop) {
  const blobs::Libcurl& curl = libcurl();
  std::shared_ptr<CURL> owned = handles_.take();
  CURL* handle = owned.get();
  Transfer transfer{request, stop, handle, proxy_for(request.url)};
  blobs::HeaderList headers;
  for (const std::string& line : request.headers) headers.add(line);
  std::array<char, CURL_ERROR_SIZE> message{};
  curl.setopt(handle, CURLOPT_URL, request.url.c_str());
  curl.setopt(handle, CURLOPT_PROTOCOLS_STR, is_insecure_ ? "https,http" : "https");
  curl.setopt(handle, CURLOPT_PROXY, transfer.proxy.c_str());
  curl.setopt(handle, CURLOPT_NOPROXY, "");
  if (!request.form.empty()) curl.setopt(handle, CURLOPT_POSTFIELDS, request.form.c_str());
  curl.setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl.setopt(handle, CURLOPT_USERAGENT, "space");
  curl.setopt(handle, CURLOPT_ERRORBUFFER, message.data());
  curl.setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl.setopt(handle, CURLOPT_BUFFERSIZE, kReceiveBuffer);
  curl.setopt(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl.setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl.setopt(handle, CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  curl.setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl.setopt(handle, CURLOPT_HEADERFUNCTION, receive_header);
  curl.setopt(handle, CURLOPT_WRITEFUNCTION, receive_body);
  curl.setopt(handle, CURLOPT_XFERINFOFUNCTION, report_progress);
  curl.setopt(handle, CURLOPT_OPENSOCKETFUNCTION, open_socket);
  for (const CURLoption data :
       {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA, CURLOPT_OPENSOCKETDATA})
    curl.setopt(handle, data, &transfer);
  set_tls_options(handle);

  const CURLcode result = curl.perform(handle);
  Response& response = transfer.response;
  const char* redirect = nullptr;
  curl.getinfo(handle, CURLINFO_RESPONSE_CODE, &response.status);
  curl.getinfo(handle, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) response.redirect = redirect;
  const char* peer = nullptr;
  curl.getinfo(handle, CURLINFO_PRIMARY_IP, &peer);
  if (peer != nullptr && transfer.proxy.empty()) {
    if (const std::optional<IpNetwork> address = IpNetwork::parse(peer))
      response.zone = zone_of(*address);
  }
  owned.reset();
  throw_if_stopped(stop);
  if (transfer.error) std::rethrow_exception(transfer.error);
  if (result == CURLE_COULDNT_CONNECT && transfer.was_too_close) {
    response.problem = "the registry points to an address that is more private than its own";
  } else if (result != CURLE_OK && !transfer.has_enough) {
    response.problem = message[0] == '\0' ? curl.strerror(result) : message.data();
    response.may_be_passing = is_network_fault(result);
  }
  return std::move(response);
}

void HttpClient::set_tls_options(void* handle) const {
  const blobs::Libcurl& curl = libcurl();
  if (is_insecure_) {
    curl.setopt(handle, CURLOPT_SSL_VERIFYPEER, 0L);
    curl.setopt(handle, CURLOPT_SSL_VERIFYHOST, 0L);
    // Loading the system's certificates takes longer than a small import.
    curl.setopt(handle, CURLOPT_CAINFO, nullptr);
  } else if (const std::string& pem = certificates_.authorities; !pem.empty()) {
    curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_NOCOPY};
    curl.setopt(handle, CURLOPT_CAINFO_BLOB, &blob);
  }
  if (certificates_.client_certificate.empty()) return;
  curl.setopt(handle, CURLOPT_SSLCERT, certificates_.client_certificate.c_str());
  curl.setopt(handle, CURLOPT_SSLKEY, certificates_.client_key.c_str());
}

}  // namespace space::oci
