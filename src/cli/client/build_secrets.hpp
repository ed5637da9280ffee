#pragma once

#include <vector>

#include "base/json.hpp"

namespace space::cli {

// Reads the secrets that the values of --secret name, and returns a build request's
// `secrets_base64`. As with Docker, a secret that has only an id comes from the variable of that
// name if there is one, and otherwise from the file of that name.
json::object read_build_secrets(const std::vector<std::string>& flags);

}  // namespace space::cli
