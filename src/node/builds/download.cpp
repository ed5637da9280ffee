#include "node/builds/download.hpp"

#include <sys/stat.h>

#include <array>
#include <ctime>

#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>

#include "base/crypto.hpp"
#include "gateway/dns.hpp"
#include "http/reader.hpp"
#include "http/tls.hpp"
#include "node/builds/build_guest.hpp"

namespace space::node {

namespace {

namespace urls = boost::urls;

constexpr Duration kDownloadSilenceLimit = 2min;

// Parses `text` as a URL, which may be relative to `base`.
urls::url parse_download_url(std::string_view text, const urls::url& base = {}) {
  const auto reference = urls::parse_uri_reference(text);
  urls::url url;
  if (reference && base.empty()) url = *reference;
  if (reference && !base.empty()) urls::resolve(base, *reference, url).value();
  if (!is_http_url(url.buffer()) || url.encoded_host().empty() ||
      (url.has_port() && url.port_number() == 0))
    throw Error(Code::invalid_argument, quote(text), " is not a valid HTTP or HTTPS URL");
  return url;
}

http::Request download_request(const urls::url& url) {
  http::Request request{
      "GET",
      cat(url.encoded_path().empty() ? "/" : "", std::string{url.encoded_target()}),
      {{"host", std::string{url.encoded_host_and_port()}},
       {"user-agent", "space"},
       {"accept", "*/*"}}};
  if (url.has_userinfo()) {
    std::string login = "Basic ";
    append_base64(login, cat(url.user(), ':', url.password()));
    request.headers.add("authorization", login);
  }
  return request;
}

// As with Docker, the file gets the time of the response's Last-Modified.
void set_time_from(const http::Headers& headers, const Fd& file) {
  const std::string date{headers.get("last-modified").value_or("")};
  std::tm parts{};
  if (::strptime(date.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &parts) == nullptr) return;
  const timespec time{::timegm(&parts)};
  ::futimens(file.get(), std::array{time, time}.data());
}

// An HTTP client whose connections start in a guest.
class GuestFetcher {
 public:
  GuestFetcher(const BuildEnv& build_env, BuildGuest& guest)
      : build_env_(build_env), guest_(guest) {}

  // Writes the content of `url` to `file`, and returns its SHA-256.
  Task<std::string> fetch(urls::url url, const Fd& file) {
    constexpr int kMaxRedirects = 10;
    for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
      const auto connection = co_await connect_to(url);
      Stream& stream = connection->channel().raw();
      co_await stream.write(http::request_head(download_request(url)));
      http::Reader reader{stream};
      http::Response response = co_await reader.read_response();
      // A server may send 103 Early Hints first.
      if (response.status < 200) response = co_await reader.read_response();
      if (response.status / 100 == 2) co_return co_await save(reader, response.headers, file);
      const auto location = response.headers.get("location");
      if (response.status / 100 != 3 || !location) {
        const std::string_view body = co_await reader.read_some();
        throw Error(Code::failed_precondition, "the answer is ", response.status, ' ',
                    http::reason_phrase(response.status),
                    body.empty() ? "" : ": " + quote(trim(body)));
      }
      url = parse_download_url(*location, url);
    }
    throw Error(Code::failed_precondition, "it redirects more than ", kMaxRedirects, " times");
  }

 private:
  using Connection = std::unique_ptr<guest_client::GuestCall>;

  Task<Connection> dial(std::string ip, uint16_t port) {
    Connection connection = co_await guest_.call();
    protocol::Dial request{port, std::move(ip)};
    try {
      co_await connection->ask(std::move(request));
    } catch (const Error& error) {
      if (error.system_errno() != ECONNREFUSED) throw;
      throw Error(Code::forbidden, "the build's network policy allows no connections");
    }
    connection->mark_long_lived();
    connection->channel().raw().set_read_timeout(kDownloadSilenceLimit);
    co_return connection;
  }

  Task<std::string> resolve(std::string name) {
    using gateway::DnsMessage;
    const Connection resolver = co_await dial(protocol::kHostIp, 53);
    const DnsMessage answer =
        co_await gateway::query_over_tcp(resolver->channel().raw(), DnsMessage::question_for(name));
    if (answer.result() == DnsMessage::Result::refused)
      throw Error(Code::forbidden, "the build's network policy does not allow ", quote(name));
    const std::vector<IpNetwork> addresses = answer.records().addresses;
    if (addresses.empty()) throw Error(Code::not_found, "cannot resolve ", quote(name));
    co_return addresses[0].address();
  }

  Task<Connection> connect_to(const urls::url& url) {
    const bool has_tls = url.scheme_id() == urls::scheme::https;
    const std::string host = url.host_address();
    std::string ip = host;
    if (!IpNetwork::parse(host)) ip = co_await resolve(host);
    const uint16_t usual_port = has_tls ? 443 : 80;
    Connection connection = co_await dial(ip, url.has_port() ? url.port_number() : usual_port);
    if (!has_tls) co_return connection;
    // The gateway presents a certificate of its own where the policy has it intercept TLS.
    http::Tls tls = co_await offload([] { return http::Tls{}; });
    tls.trust(build_env_.core.table.network().trust_anchor);
    co_await tls.connect(connection->channel().raw(), host);
    co_return connection;
  }

  Task<std::string> save(http::Reader& reader, const http::Headers& headers, const Fd& file) {
    Sha256 hash;
    for (int64_t bytes = 0;;) {
      const std::string_view piece = co_await reader.read_some();
      if (piece.empty()) break;
      bytes += std::ssize(piece);
      if (bytes > build_env_.limits.mib * kMiB) throw build_env_.limits.too_large("the file");
      co_await offload([&] {
        hash.add(piece);
        write_all(file.get(), piece);
      });
    }
    set_time_from(headers, file);
    co_return hash.hex();
  }

  const BuildEnv& build_env_;
  BuildGuest& guest_;
};

Task<> fetch_through(GuestFetcher fetcher, const urls::url& url, const Fd& output,
                     std::string& sha256) {
  try {
    sha256 = co_await fetcher.fetch(url, output);
  } catch (const Error& error) {
    throw Error(Code::failed_precondition, "cannot fetch it: ", error.what());
  }
}

}  // namespace

std::string Download::file_name() const {
  const std::string name = fs::path{parse_download_url(url).path()}.filename();
  return name.empty() || name == "." || name == ".." ? "__unnamed__" : name;
}

Task<> Download::fetch(const BuildEnv& build_env, BuildSession& session) {
  const urls::url parsed = parse_download_url(url);
  file = session.scratch / new_uuid();
  const Fd output = open_file(file, O_WRONLY | O_CREAT | O_EXCL, 0600);
  std::string found;
  const BuildGuest::Work work = [&](BuildGuest& guest) {
    return fetch_through(GuestFetcher{build_env, guest}, parsed, output, found);
  };
  LayerStack stack = co_await empty_stack(build_env, session.org);
  BuildGuest::Options options{.network = BuildSession::Network::policy};
  co_await BuildGuest::with(build_env, session, std::move(stack), std::move(options), work);
  if (!sha256.empty() && found != sha256)
    throw Error(Code::failed_precondition, "its content has the checksum sha256:", found,
                ", and not the one that --checksum gives");
  sha256 = found;
}

}  // namespace space::node
