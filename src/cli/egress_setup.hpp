// What a server needs before it can let anything out of a sandbox.
#pragma once

#include "cli/options.hpp"
#include "control/egress.hpp"

namespace space::cli {

// Throws, naming the setting and the entry, if one is bad.
control::EgressSettings egress_settings(const EgressOptions& options,
                                        std::vector<int64_t> api_ports);

// Each makes its file in the data folder on first start.
control::Keyring open_keyring(const EgressOptions& options, const fs::path& data_dir);
http::Certificate open_root_certificate(const fs::path& file);

}  // namespace space::cli
