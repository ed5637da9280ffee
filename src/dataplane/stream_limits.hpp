#pragma once

#include <map>

#include "base/guard.hpp"
#include "model/ids.hpp"

namespace space::dataplane {

// Who opens a stream: the sandbox's owner, or a visitor to one of its exposed ports. Anyone can be
// a visitor, so visitors may use only three quarters of each limit and cannot lock the owner out.
enum class StreamOwner : uint8_t { owner, visitor };

// Limits the number of open streams for each sandbox, for each organisation, and for the server.
class StreamLimits {
 public:
  using Slot = Guard;  // Destroying it frees the slot.

  // Throws Code::rate_limited if the sandbox, the organisation or the server is at its limit.
  Slot acquire(const OrgId& org, const SandboxId& sandbox, StreamOwner stream_owner);

 private:
  std::map<std::string, size_t> open_;
};

}  // namespace space::dataplane
