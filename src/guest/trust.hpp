#pragma once

#include "protocol/messages.hpp"

namespace space::guest {

// Adds a root certificate to the image and to its CA bundle if it has one, unless that is done.
void install_trust_anchor(const std::string& pem);
// Undoes `install_trust_anchor`, even if the bundle has been regenerated since.
void remove_trust_anchor(const std::string& pem);
// Returns the file with the added certificate, and the image's CA bundle.
const char* trust_anchor_path();
const char* ca_bundle_path();
bool has_public_roots();  // Returns whether the image has a bundle like a distribution's.
// Returns the environment variables that make programs trust the added certificate even if they
// ship their own root certificates, as Node.js and Python's requests do.
std::vector<protocol::Variable> trust_variables();

}  // namespace space::guest
