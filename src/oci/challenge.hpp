#pragma once

#include <map>
#include <string>

namespace space::oci {

// A WWW-Authenticate header, such as `Bearer realm="https://auth.example/token",service="x"`.
struct Challenge {
  std::string scheme;                             // In lower case.
  std::map<std::string, std::string> parameters;  // The names are in lower case.

  static Challenge parse(std::string_view header);
};

}  // namespace space::oci
