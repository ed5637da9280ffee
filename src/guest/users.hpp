#pragma once

#include <string>

#include "base/subprocess.hpp"

namespace space::guest {

struct User {
  std::string name;
  std::string home;
  std::string shell;
  ProcessUser credentials;
  // If set, a ScopedUser for this user bypasses file permissions, as root does.
  bool privileged = false;
};

// Makes the calling thread, and no other, access files as `user` until the end of the scope.
class ScopedUser {
 public:
  explicit ScopedUser(const User& user);
  ScopedUser(const ScopedUser&) = delete;
  ScopedUser& operator=(const ScopedUser&) = delete;
  ~ScopedUser();
};

// Returns `path` as an absolute path with no "..". A relative or empty path starts at the user's
// home.
fs::path resolve(const User& user, const std::string& path);

// These return the name for an id, or the id as text if it has no name.
std::string name_of_user(uid_t uid);
std::string name_of_group(gid_t gid);

// Looks up "USER" or "USER:GROUP", each a name or a number, in the image's /etc/passwd and
// /etc/group. Root and numeric ids need no entry there. Throws if a name is unknown.
User find_user(const std::string& name);

}  // namespace space::guest
