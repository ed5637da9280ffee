#pragma once

#include "guest/users.hpp"
#include "protocol/file_messages.hpp"
#include "protocol/messages.hpp"

namespace space::guest {

// Who this sandbox is, and so what its processes start with.
class Profile {
 public:
  // Takes on the identity: its clock, entropy, host name, user and environment.
  void become(protocol::Identity identity);

  void set_clock(int64_t unix_time_us);
  // Since when the guest has run without a break. What expires counts from then at the earliest.
  Time awake_since() const { return awake_since_; }
  const std::string& host_name() const { return identity_.host_name; }
  size_t output_bytes_per_process() const { return identity_.output_bytes_per_process; }
  bool accepts(std::string_view secret) const;
  // The named user, or the sandbox's own if `name` is empty.
  User user(const std::string& name) const;
  // An absolute path. "~" is the user's home. A relative or empty path starts at the working
  // folder, which is the image's WORKDIR, or else that home, or else the root.
  fs::path resolve_path(const User& user, const std::string& path) const;
  // Its user, and its path made absolute.
  std::pair<User, fs::path> locate(const protocol::Place& place) const;
  // The user's basics, then the sandbox's variables, then `extra`. Later ones win.
  std::vector<std::string> environment(const User& user,
                                       const std::vector<protocol::Variable>& extra,
                                       bool with_sandbox = true) const;

 private:
  protocol::Identity identity_;
  std::vector<protocol::Variable> trust_;
  Time awake_since_;
};

}  // namespace space::guest
