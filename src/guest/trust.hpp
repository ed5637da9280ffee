#pragma once

#include "protocol/messages.hpp"

namespace space::guest {

// Adds a root certificate to the image's own, unless it is there already.
void install_trust_anchor(const std::string& pem);
// For the programs that bring their own roots, and ignore the system's.
std::vector<protocol::Variable> trust_variables();

}  // namespace space::guest
