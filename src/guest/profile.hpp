#pragma once

#include "guest/users.hpp"
#include "protocol/messages.hpp"

namespace space::guest {

// Who this sandbox is, and so what its processes start with.
class Profile {
 public:
  // Takes on the identity: its clock, host name, user and environment.
  void become(protocol::Identity identity);

  size_t output_bytes_per_process() const { return identity_.output_bytes_per_process; }
  bool accepts(std::string_view secret) const;
  // The named user, or the sandbox's own if `name` is empty.
  User user(const std::string& name) const;
  // The user's basics, then the sandbox's variables, then `extra`. Later ones win.
  std::vector<std::string> environment(const User& user,
                                       const std::vector<protocol::Variable>& extra) const;

 private:
  protocol::Identity identity_;
};

}  // namespace space::guest
