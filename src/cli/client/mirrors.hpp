// The hosts that this machine's own package managers use.
#pragma once

#include <string>
#include <vector>

namespace space::cli {

// Each throws, naming the way round it, if it finds none.
std::vector<std::string> apt_hosts();
std::vector<std::string> npm_hosts();

}  // namespace space::cli
