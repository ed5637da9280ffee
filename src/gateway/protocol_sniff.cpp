#include "gateway/protocol_sniff.hpp"

#include "model/destination.hpp"

namespace space::gateway {
namespace {

using enum ProtocolSniff::Kind;

constexpr size_t kMaxSniffBytes = size_t{32} * 1024;

ProtocolSniff of_tls(std::string_view bytes, const http::Tls& context) {
  const http::ClientHello hello = context.read_hello(bytes);
  if (hello.state == http::ClientHello::State::incomplete) return {undecided};
  const std::optional<std::string> name =
      hello.server_name.empty() ? "" : host_name(hello.server_name);
  return hello.state == http::ClientHello::State::whole && name
             ? ProtocolSniff{tls, *name, hello.protocols}
             : ProtocolSniff{malformed};
}

ProtocolSniff classify(std::string_view bytes, const http::Tls& context) {
  const auto first = static_cast<uint8_t>(bytes[0]);
  if (first >= 0x14 && first <= 0x18) {
    // The first byte is a TLS record type, but it could also be another protocol's length prefix.
    // The second byte, which is 3 in every TLS version, tells them apart.
    if (bytes.size() < 2) return {undecided};
    return bytes[1] == 3 ? of_tls(bytes, context) : ProtocolSniff{other};
  }
  // Skip leading whitespace, as web servers do.
  bytes.remove_prefix(std::min(bytes.find_first_not_of(" \t\r\n"), bytes.size()));
  const std::string_view line = bytes.substr(0, bytes.find('\n'));
  const std::string_view word = line.substr(0, line.find_first_of(" \t\r"));
  if (!is_alphanumeric_or(word, "!#$%&'*+-.^_`|~")) return {other};
  if (line.size() == bytes.size()) return {undecided};
  if (to_lower(line).find("http/", word.size()) == std::string::npos) return {other};

  std::string_view target = trim(line.substr(word.size()));
  if (word == "PRI") return {http2};
  if (word != "CONNECT" && !target.starts_with("http://")) return {http};
  target.remove_prefix(target.starts_with("http://") ? 7 : 0);
  return {to_proxy, host_name(target.substr(0, target.find_first_of(":/ "))).value_or("")};
}

}  // namespace

ProtocolSniff ProtocolSniff::of(std::string_view bytes, const http::Tls& tls) {
  const ProtocolSniff sniffed = bytes.empty() ? ProtocolSniff{} : classify(bytes, tls);
  return sniffed.kind == undecided && bytes.size() > kMaxSniffBytes ? ProtocolSniff{malformed}
                                                                    : sniffed;
}

}  // namespace space::gateway
