#pragma once

#include "model/network_policy.hpp"

namespace space {

// The operator's named sets of allows, which a create can add to its policy.
class EgressProfiles {
 public:
  EgressProfiles() = default;
  // Throws, naming the entry, if one is bad.
  explicit EgressProfiles(const Field& field);

  bool empty() const { return profiles_.empty(); }
  // The default ones, changed by a header such as "+a -b".
  std::vector<std::string> select(std::optional<std::string_view> header) const;
  // Adds those that are still configured.
  void apply(const std::vector<std::string>& names, NetworkPolicy& policy) const;
  // Throws Code::unavailable if one is not.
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
