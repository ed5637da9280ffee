#pragma once

#include <string>

#include "base/subprocess.hpp"

namespace space::guest {

struct User {
  std::string name;
  std::string home;
  std::string shell;
  ProcessUser credentials;
  bool privileged = false;  // Acting as them, one keeps root's access to files.
};

// Gives this thread alone a user's access to files, for the length of a scope.
class ScopedUser {
 public:
  explicit ScopedUser(const User& user);
  ScopedUser(const ScopedUser&) = delete;
  ScopedUser& operator=(const ScopedUser&) = delete;
  ~ScopedUser();
};

// An absolute path with no "..", where a relative or empty one starts at the user's home.
fs::path resolve(const User& user, const std::string& path);

// Each gives the number as text, if it has no name.
std::string name_of_user(uid_t uid);
std::string name_of_group(gid_t gid);

// By name or number, with or without ":GROUP", from the image's own files. Root and bare numbers
// work without an entry.
User find_user(const std::string& name);

}  // namespace space::guest
