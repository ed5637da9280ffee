// Turns the egress options into settings for the gateway and the control plane, and loads the keys
// and root certificates that those need.
#pragma once

#include <vector>

#include "control/network/egress.hpp"
#include "server/options.hpp"

namespace space::server {

// These two functions validate the options, and throw an error that names any invalid setting.
// `own_ports` are the ports on which this server listens.
gateway::Settings gateway_settings(const EgressOptions& options, std::vector<int64_t> own_ports);
control::EgressSettings egress_settings(const EgressOptions& options);

// Loads the key that encrypts stored secrets. Without --credentials-key-file, the key is in the
// data folder and is generated on first use.
control::SecretSealer open_secret_sealer(const EgressOptions& options, const fs::path& data_dir);
// Loads a root certificate and its private key from `file`, which is generated on first use.
http::Certificate open_root_certificate(const fs::path& file);

// Generates a root certificate that is named after `file`, but does not write the file.
http::Certificate make_root_certificate(const fs::path& file);

}  // namespace space::server
