#pragma once

#include "control/accounts/secret_sealer.hpp"

namespace space::control {

// Encrypts the variables that version 0.1 stored in the clear, and erases their old bytes from the
// files of the database at `location`. A schema migration cannot do this, because it has no key.
// It blocks, and takes up where it left off after a crash.
void encrypt_stored_variables(const std::string& location, const SecretSealer& sealer);

}  // namespace space::control
