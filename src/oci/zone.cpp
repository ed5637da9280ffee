#include "oci/zone.hpp"

#include "model/private_addresses.hpp"

namespace space::oci {

Zone zone_of(const IpNetwork& address) {
  const auto is_in = [&](std::initializer_list<const char*> ranges) {
    return std::ranges::any_of(ranges, [&](const char* range) {
      return IpNetwork::parse(range).value().contains(address);
    });
  };
  // The clouds' metadata services are here. The last is Amazon's for IPv6.
  if (is_in({"169.254.0.0/16", "fe80::/10", "fd00:ec2::254"})) return Zone::link_local;
  // A connection to the unspecified address reaches this host too.
  if (is_in({"127.0.0.0/8", "0.0.0.0/8", "::/127"})) return Zone::loopback;
  return is_private_ipv4(address) || is_in({"fc00::/7"}) ? Zone::private_network : Zone::internet;
}

}  // namespace space::oci
