#include "dataplane/stream_limits.hpp"

#include <array>

namespace space::dataplane {

StreamLimits::Slot StreamLimits::acquire(const OrgId& org, const SandboxId& sandbox,
                                         StreamOwner stream_owner) {
  const std::array<std::pair<std::string, size_t>, 3> limits{
      {{cat("sandbox ", sandbox), 512}, {cat("organisation ", org), 5000}, {"the server", 20'000}}};
  for (const auto& [holder, limit] : limits) {
    const size_t max = stream_owner == StreamOwner::visitor ? limit / 4 * 3 : limit;
    if (const auto found = open_.find(holder); found != open_.end() && found->second >= max) {
      throw Error(Code::rate_limited, holder, " has ", found->second,
                  " streams open, and the limit is ", max,
                  stream_owner == StreamOwner::visitor ? " for visitors to ports" : "");
    }
  }
  for (const auto& [holder, limit] : limits) ++open_[holder];
  return Slot{[this, limits] {
    for (const auto& [holder, limit] : limits) {
      if (--open_[holder] == 0) open_.erase(holder);
    }
  }};
}

}  // namespace space::dataplane
