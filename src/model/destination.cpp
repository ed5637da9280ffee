#include "model/destination.hpp"

#include <arpa/inet.h>

#include "model/limits.hpp"

namespace space {
namespace {

// The length in bits of the prefix of IPv4-mapped addresses, ::ffff:0:0/96.
constexpr int kV4Offset = 96;
constexpr std::array kKeys{"ip", "cidr", "domain", "wildcard_domain"};

std::string checked_domain(const Field& field, std::string_view text) {
  const std::optional<std::string> name = host_name(text);
  if (!name || name->find('.') == std::string::npos || name->find('_') != std::string::npos ||
      IpNetwork::parse(*name)) {
    throw invalid_field(field.path(), quote(field.as<std::string>()),
                        " is not a domain such as example.com, of letters, digits and hyphens, "
                        "with no scheme or port");
  }
  return *name;
}

}  // namespace

std::optional<IpNetwork> IpNetwork::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const bool is_v6 = text.find(':') != std::string_view::npos;
  const std::string address = cat(is_v6 ? "" : "::ffff:", text.substr(0, slash));
  IpNetwork network;
  if (has_control_characters(text) || (!is_v6 && text.find('.') == std::string_view::npos) ||
      ::inet_pton(AF_INET6, address.c_str(), network.bytes_.data()) != 1) {
    return std::nullopt;
  }
  if (slash == std::string_view::npos) return network;
  const int bits =
      parse_number<uint8_t>(text.substr(slash + 1)).value_or(255) + (is_v6 ? 0 : kV4Offset);
  return bits <= 128 ? std::optional{network.masked(bits)} : std::nullopt;
}

IpNetwork IpNetwork::masked(int bits) const {
  IpNetwork network = *this;
  network.bits_ = bits;
  for (int i = 0; i < 16; ++i)
    network.bytes_[i] &= static_cast<uint8_t>(0xff00 >> std::clamp(bits - 8 * i, 0, 8));
  return network;
}

bool IpNetwork::is_v4() const {
  return bits_ >= kV4Offset &&
         masked(kV4Offset).bytes_ ==
             std::array<uint8_t, 16>{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
}

// An IPv6 range never contains an IPv4 address, so that a rule on ::/0 does not affect IPv4.
bool IpNetwork::contains(const IpNetwork& other) const {
  return is_v4() == other.is_v4() && other.bits_ >= bits_ && other.masked(bits_) == *this;
}

std::vector<IpNetwork> IpNetwork::without(const IpNetwork& other) const {
  if (other.contains(*this)) return {};
  if (!contains(other)) return {*this};
  std::vector<IpNetwork> rest;
  for (int bit = bits_; bit < other.bits_; ++bit)
    rest.emplace_back(other.masked(bit + 1)).bytes_[bit / 8] ^= 0x80 >> bit % 8;
  return rest;
}

std::string IpNetwork::address() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_v4() ? ::inet_ntop(AF_INET, &bytes_[12], text.data(), text.size())
                 : ::inet_ntop(AF_INET6, bytes_.data(), text.data(), text.size());
}

std::string IpNetwork::cidr() const {
  return cat(address(), '/', bits_ - (is_v4() ? kV4Offset : 0));
}

std::optional<std::string> host_name(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  const std::vector<std::string_view> labels = split(text, '.');
  const bool is_valid =
      text.size() <= 253 && is_alphanumeric_or(text, "._-") &&
      std::ssize(labels) == std::ranges::count(text, '.') + 1 &&
      std::ranges::all_of(labels, [](std::string_view label) { return label.size() <= 63; });
  return is_valid ? std::optional{to_lower(text)} : std::nullopt;
}

std::string parse_domain(const Field& field) {
  return checked_domain(field, field.as<std::string>());
}

Destination Destination::parse(const Field& field, PortField port_field) {
  const bool may_have_port = port_field == PortField::allowed;
  field.reject_unknown_keys(
      {"ip", "cidr", "domain", "wildcard_domain", may_have_port ? "port" : "ip"});
  const auto is_given = [&](const char* key) { return static_cast<bool>(field[key]); };
  if (std::ranges::count_if(kKeys, is_given) != 1)
    throw invalid_field(field.path(),
                        "must have exactly one of ip, cidr, domain and wildcard_domain");
  const auto key = std::ranges::find_if(kKeys, is_given);
  const Field value = field[*key];
  const auto text = value.as<std::string>();
  Destination destination{.kind = static_cast<Kind>(key - kKeys.begin()),
                          .port = field["port"].optional<int64_t>()};
  if (destination.port) check_range(field["port"].path(), *destination.port, 1, 65535);

  if (destination.kind == Kind::domain) {
    destination.name = parse_domain(value);
  } else if (destination.kind == Kind::wildcard_domain) {
    if (!text.starts_with("*."))
      throw invalid_field(value.path(), quote(text), " must look like *.example.com");
    destination.name = '.' + checked_domain(value, text.substr(2));
  } else {
    const bool is_range = destination.kind == Kind::cidr;
    const std::optional<IpNetwork> network = IpNetwork::parse(text);
    if (!network || is_range != (text.find('/') != std::string::npos))
      throw invalid_field(
          value.path(), quote(text),
          is_range ? " is not a range such as 192.0.2.0/24" : " is not an IP address");
    destination.network = *network;
  }
  return destination;
}

std::vector<Destination> Destination::parse_all(const Field& list, PortField port_field) {
  const std::vector<Field> items = list.items_if_any();
  check_count(list.path(), items.size(), 1024, "entries");
  std::vector<Destination> destinations;
  destinations.reserve(items.size());
  for (const Field& item : items) destinations.push_back(parse(item, port_field));
  return destinations;
}

json::value Destination::document() const {
  const std::array values{network.address(), network.cidr(), name, '*' + name};
  json::object object;
  object[kKeys.at(static_cast<size_t>(kind))] = values.at(static_cast<size_t>(kind));
  if (port) object["port"] = *port;
  return object;
}

json::value document_of(const std::vector<Destination>& destinations) {
  json::array list;
  for (const Destination& destination : destinations) list.push_back(destination.document());
  return list;
}

void add_missing(std::vector<Destination>& list, const std::vector<Destination>& more) {
  for (const Destination& destination : more) {
    if (std::ranges::count(list, destination) == 0) list.push_back(destination);
  }
}

}  // namespace space
