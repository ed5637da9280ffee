#pragma once

#include "control/accounts/secret_sealer.hpp"

namespace space::control {

// Encrypts the environment variables that version 0.1 stored in plain text, and erases their old
// bytes from the files of the database at `location`. A schema migration cannot do this, because it
// has no key. This function blocks. After a crash, the next call continues where it stopped.
void encrypt_stored_variables(const std::string& location, const SecretSealer& sealer);

}  // namespace space::control
