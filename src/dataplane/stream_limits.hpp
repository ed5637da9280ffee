#pragma once

#include <map>

#include "base/guard.hpp"
#include "model/ids.hpp"

namespace space::dataplane {

// Anyone may be a visitor to a port, so visitors must leave a quarter of each limit to the owner.
enum class StreamOwner : uint8_t { owner, visitor };

// Counts the open streams of each sandbox, each organisation and the server.
class StreamLimits {
 public:
  using Slot = Guard;  // Destroying it frees the slot.

  // Throws Code::rate_limited if any of the three is full.
  Slot acquire(const OrgId& org, const SandboxId& sandbox, StreamOwner stream_owner);

 private:
  std::map<std::string, size_t> open_;
};

}  // namespace space::dataplane
