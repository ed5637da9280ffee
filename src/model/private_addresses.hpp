#pragma once

#include "model/destination.hpp"

namespace space {

// Returns whether the address is in a range that is kept for an operator's own network.
inline bool is_private_ipv4(const IpNetwork& address) {
  // The last entry looks public, but is Azure's internal service for its own VMs.
  static const std::array kRanges{
      IpNetwork::parse("10.0.0.0/8"),     IpNetwork::parse("100.64.0.0/10"),
      IpNetwork::parse("172.16.0.0/12"),  IpNetwork::parse("192.0.0.0/24"),
      IpNetwork::parse("192.168.0.0/16"), IpNetwork::parse("198.18.0.0/15"),
      IpNetwork::parse("168.63.129.16")};
  return std::ranges::any_of(kRanges,
                             [&](const auto& range) { return range.value().contains(address); });
}

}  // namespace space
