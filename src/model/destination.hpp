// The places that a network rule can name.
#pragma once

#include <array>

#include "base/field.hpp"

namespace space {

// An IP address or a range of them. IPv4 is held in its IPv6 form, so both spellings are one.
class IpNetwork {
 public:
  // "192.0.2.1" or "2001:db8::/32". Host bits are cleared.
  static std::optional<IpNetwork> parse(std::string_view text);

  bool contains(const IpNetwork& address) const;
  // The ranges that are left of this one without `other`.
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

// In lower case and without its final dot, if it is a name that DNS could hold. Guests may use
// underscores and single labels, which no rule may.
std::optional<std::string> host_name(std::string_view text);
std::string parse_domain(const Field& field);

struct Destination {
  enum class Kind : uint8_t { ip, cidr, domain, wildcard_domain };
  enum class PortField : uint8_t { forbidden, allowed };

  Kind kind = Kind::ip;
  IpNetwork network;
  std::string name;             // For a wildcard, with its dot and without its star.
  std::optional<int64_t> port;  // Only an exemption has one.

  static Destination parse(const Field& field, PortField port_field = PortField::forbidden);
  static std::vector<Destination> parse_all(const Field& list,
                                            PortField port_field = PortField::forbidden);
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
void add_missing(std::vector<Destination>& list, const std::vector<Destination>& more);

}  // namespace space
