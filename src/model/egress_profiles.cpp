#include "model/egress_profiles.hpp"

#include <set>

namespace space {

EgressProfiles::EgressProfiles(const Field& field) {
  for (const std::string& name : field.keys()) {
    const Field entry = field[name];
    if (name.empty() || !is_alphanumeric_or(name, "-") || name != to_lower(name))
      throw invalid_field(entry.path(), "must be named in lower-case letters, digits and hyphens");
    entry.reject_unknown_keys({"default", "allow", "tls_interception_exemptions"});
    const Profile& profile =
        profiles_[name] = {entry["default"].value_or(false), Destination::parse_all(entry["allow"]),
                           Destination::parse_all(entry["tls_interception_exemptions"],
                                                  Destination::PortField::allowed)};
    if (profile.allow.empty() ||
        std::ranges::count(profile.allow, Destination::Kind::wildcard_domain, &Destination::kind) >
            0)
      throw invalid_field(entry["allow"].path(), "must have an entry, and no wildcard");
  }
}

std::vector<std::string> EgressProfiles::select(std::optional<std::string_view> header) const {
  const std::string field = "X-Space-Egress-Profiles";
  std::set<std::string> chosen;
  for (const auto& [name, profile] : profiles_) {
    if (profile.is_default) chosen.insert(name);
  }
  const std::vector<std::string_view> words = split(header.value_or(""), ' ');
  if (header && std::ssize(words) != std::ranges::count(*header, ' ') + 1)
    throw invalid_field(field, "must look like \"+a -b\", with single spaces");
  std::set<std::string> seen;
  for (const std::string_view word : words) {
    const std::string name{word.substr(1)};
    if ((word[0] != '+' && word[0] != '-') || !profiles_.contains(name))
      throw invalid_field(field, quote(word), " is not + or - and the name of a profile");
    if (!seen.insert(name).second) throw invalid_field(field, "names ", quote(name), " twice");
    if (word[0] == '+') {
      chosen.insert(name);
    } else {
      chosen.erase(name);
    }
  }
  return {chosen.begin(), chosen.end()};
}

void EgressProfiles::apply(const std::vector<std::string>& names, NetworkPolicy& policy) const {
  for (const std::string& name : names) {
    const auto found = profiles_.find(name);
    if (found == profiles_.end()) continue;
    const bool had_names = policy.restricts_by_name();
    add_missing(policy.allow, found->second.allow);
    if (!had_names) policy.intercept_if_needed();
    if (policy.intercepts()) add_missing(policy.exemptions, found->second.exemptions);
  }
}

void EgressProfiles::require(const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    if (!profiles_.contains(name))
      throw Error(Code::unavailable, "the egress profile ", quote(name),
                  " is no longer configured");
  }
}

}  // namespace space
