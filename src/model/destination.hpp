// The destinations that a network rule can name: IP addresses, CIDR ranges and domains.
#pragma once

#include <array>

#include "base/field.hpp"

namespace space {

// An IP address or a CIDR range. IPv4 is stored as IPv4-mapped IPv6, so that 192.0.2.1 and
// ::ffff:192.0.2.1 compare equal.
class IpNetwork {
 public:
  // Parses text such as "192.0.2.1" or "2001:db8::/32", and clears the host bits. Returns nullopt
  // if the text is invalid.
  static std::optional<IpNetwork> parse(std::string_view text);

  // Returns whether an address, or all of a range, is in this range.
  bool contains(const IpNetwork& other) const;
  // Returns the ranges that remain when `other` is subtracted from this range.
  std::vector<IpNetwork> without(const IpNetwork& other) const;
  std::string address() const;
  std::string cidr() const;
  auto operator<=>(const IpNetwork&) const = default;

 private:
  bool is_v4() const;
  IpNetwork masked(int bits) const;

  std::array<uint8_t, 16> bytes_{};
  int bits_ = 128;
};

// Returns `text` in lower case and without a trailing dot, or nullopt if it is not a valid DNS
// name. Accepts underscores and single labels, because guests may look such names up.
std::optional<std::string> host_name(std::string_view text);
// Like `host_name`, for a domain in a rule. Throws if the name is invalid, has an underscore or
// only one label, or is an IP address.
std::string parse_domain(const Field& field);

// One entry in a list of allowed, denied or exempted destinations.
struct Destination {
  enum class Kind : uint8_t { ip, cidr, domain, wildcard_domain };
  enum class PortField : uint8_t { forbidden, allowed };

  Kind kind = Kind::ip;
  IpNetwork network;
  std::string name;             // The domain. For "*.example.com" it is ".example.com".
  std::optional<int64_t> port;  // Only an exemption from TLS interception can have a port.

  static Destination parse(const Field& field, PortField port_field = PortField::forbidden);
  static std::vector<Destination> parse_all(const Field& list,
                                            PortField port_field = PortField::forbidden);
  // Returns the JSON form that `parse` reads.
  json::value document() const;

  bool is_name() const { return kind == Kind::domain || kind == Kind::wildcard_domain; }
  bool matches(const IpNetwork& address) const { return !is_name() && network.contains(address); }
  bool matches(std::string_view host) const {
    return kind == Kind::domain ? host == name
                                : kind == Kind::wildcard_domain && host.ends_with(name);
  }
  bool operator==(const Destination&) const = default;
};

json::value document_of(const std::vector<Destination>& destinations);
// Appends the entries of `more` that `list` does not have yet.
void add_missing(std::vector<Destination>& list, const std::vector<Destination>& more);

}  // namespace space
