#pragma once

#include <vector>

#include "control/network/egress.hpp"
#include "server/options.hpp"

namespace space::server {

// Each throws, naming the setting, if one cannot be used.
gateway::Settings gateway_settings(const EgressOptions& options, std::vector<int64_t> own_ports);
control::EgressSettings egress_settings(const EgressOptions& options);

// Both make their file in the data folder on first use.
control::SecretSealer open_secret_sealer(const EgressOptions& options, const fs::path& data_dir);
http::Certificate open_root_certificate(const fs::path& file);

http::Certificate make_root_certificate(const fs::path& file);

}  // namespace space::server
