// Finds the hosts that this machine's package managers use, for the presets "apt" and "npm".
#pragma once

#include <string>
#include <vector>

namespace space::cli {

// If they find no host, these functions throw an error that tells the user to name the host
// instead.
std::vector<std::string> apt_hosts();
std::vector<std::string> npm_hosts();

}  // namespace space::cli
