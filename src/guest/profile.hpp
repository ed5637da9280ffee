#pragma once

#include "guest/interception.hpp"
#include "guest/users.hpp"
#include "guest/workload.hpp"
#include "protocol/file_messages.hpp"
#include "protocol/messages.hpp"

namespace space::guest {

// Where a relative path starts.
enum class RelativeTo : uint8_t { workdir, home };

// Holds the sandbox's identity, and derives from it the user, paths and environment that commands
// and file calls use.
class Profile {
 public:
  explicit Profile(Kernel kernel) : kernel_(kernel) {}

  // Applies the identity to the guest: its clock, entropy, host name, user and environment.
  void apply_identity(protocol::Identity identity);

  std::string set_trust(const protocol::SetTrust& request) {
    return interception_.apply(request, identity_);
  }

  void set_clock(int64_t unix_time_us);
  // Returns when the guest last booted or resumed. Expiry times count from this at the earliest, so
  // that nothing expires because of time spent paused.
  Time awake_since() const { return awake_since_; }
  const std::string& host_name() const { return identity_.host_name; }
  size_t output_bytes_per_process() const { return identity_.output_bytes_per_process; }
  bool accepts(std::string_view secret) const;
  // Returns the named user, or the sandbox's default user if `name` is empty.
  User user(const std::string& name) const;
  // Returns `path` as an absolute path. By default a relative path starts at the working folder:
  // the image's WORKDIR, or the user's home if there is none, or "/" if that folder is missing. A
  // leading "~" is the user's home. With RelativeTo::home, a relative path starts at the user's
  // home and "~" is an ordinary name. An empty path is always the working folder.
  fs::path resolve_path(const User& user, const std::string& path,
                        RelativeTo base = RelativeTo::workdir) const;
  // Returns the user of `place`, and its path as an absolute path.
  std::pair<User, fs::path> locate(const protocol::UserPath& place) const;
  // Returns a command's environment as "NAME=value" strings. Later sources override earlier ones:
  // the user's defaults such as HOME, the TLS variables, the sandbox's variables if `with_sandbox`
  // is set, and `extra`.
  std::vector<std::string> environment(const User& user,
                                       const std::vector<protocol::Variable>& extra,
                                       bool with_sandbox = true) const;

 private:
  Kernel kernel_;
  protocol::Identity identity_;
  // What has been written to the guest's files, so that it need not be written or read again.
  std::string published_variables_;
  std::string installed_anchor_;
  std::vector<protocol::Variable> trust_variables_;
  Interception interception_;
  Time awake_since_;
};

}  // namespace space::guest
