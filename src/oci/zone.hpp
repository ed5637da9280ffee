#pragma once

#include "model/destination.hpp"

namespace space::oci {

// How close to this host an address is. A registry chooses where its redirects and its token
// service lead, and we follow them from the host's network. So they may not lead any closer than
// the registry itself is.
enum class Zone : uint8_t { internet, private_network, loopback, link_local };

Zone zone_of(const IpNetwork& address);

}  // namespace space::oci
