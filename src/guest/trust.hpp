#pragma once

#include "protocol/messages.hpp"

namespace space::guest {

// Adds a root certificate to the image's CA bundle, unless it has been added already.
void install_trust_anchor(const std::string& pem);
// Undoes `install_trust_anchor`, even if the bundle has been regenerated since.
void remove_trust_anchor(const std::string& pem);
// Returns the file with the added certificate, and the image's CA bundle.
const char* trust_anchor_path();
const char* ca_bundle_path();
// Returns the environment variables that make programs trust the added certificate even if they
// ship their own root certificates, as Node.js and Python's requests do.
std::vector<protocol::Variable> trust_variables();

}  // namespace space::guest
