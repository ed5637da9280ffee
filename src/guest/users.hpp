#pragma once

#include <string>

#include "base/subprocess.hpp"

namespace space::guest {

struct User {
  std::string name;
  std::string home;
  std::string shell;
  Credentials credentials;
};

// By name or number, from the image's own files. Root and bare numbers work without an entry.
User find_user(const std::string& name);

}  // namespace space::guest
