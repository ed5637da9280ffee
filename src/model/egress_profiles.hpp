#pragma once

#include "model/network_policy.hpp"

namespace space {

// Named sets of allowed destinations, which the operator configures. A create request can add them
// to its sandbox's network policy.
class EgressProfiles {
 public:
  EgressProfiles() = default;
  // Throws an error that names the entry if a profile is invalid.
  explicit EgressProfiles(const Field& field);

  bool empty() const { return profiles_.empty(); }
  // Returns the names of the profiles for a new sandbox: the default profiles, adjusted by an
  // X-Space-Egress-Profiles header such as "+a -b".
  std::vector<std::string> select(std::optional<std::string_view> header) const;
  // Adds the named profiles to `policy`, and skips any that is no longer configured.
  void apply(const std::vector<std::string>& names, NetworkPolicy& policy) const;
  // Throws Code::unavailable if one of the named profiles is no longer configured.
  void require(const std::vector<std::string>& names) const;

 private:
  struct Profile {
    bool is_default = false;
    std::vector<Destination> allow;
    std::vector<Destination> exemptions;
  };

  std::map<std::string, Profile> profiles_;
};

}  // namespace space
