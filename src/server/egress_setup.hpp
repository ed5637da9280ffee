#pragma once

#include <vector>

#include "server/options.hpp"
#include "control/network/egress.hpp"

namespace space::cli {

// Each throws, naming the setting, if one cannot be used.
gateway::Settings gateway_settings(const EgressOptions& options, std::vector<int64_t> own_ports);
control::EgressSettings egress_settings(const EgressOptions& options);

// Both make their file in the data folder on first use.
control::SecretSealer open_keyring(const EgressOptions& options, const fs::path& data_dir);
http::Certificate open_root_certificate(const fs::path& file);

http::Certificate make_root_certificate(const fs::path& file);

}  // namespace space::cli
