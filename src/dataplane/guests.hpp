#pragma once

#include "control/sandboxes/sandboxes.hpp"
#include "dataplane/stream_limits.hpp"

namespace space::dataplane {

// A sandbox, and on whose behalf it is wanted.
struct SandboxRef {
  OrgId org;
  SandboxId sandbox;

  static SandboxRef of(const Session& session) { return {session.org_id, session.sandbox_id}; }
};

// A call to a guest, which holds one of its sandbox's stream slots.
struct GuestConnection {
  StreamLimits::Slot slot;
  SandboxRef target;
  control::ActivityTracker::Hold in_use;
  std::unique_ptr<guest_client::GuestCall> guest;

  guest_client::GuestCall* operator->() const { return guest.get(); }
};

// The way in to every guest. Nothing is reached without its organisation being checked here.
class Guests {
 public:
  Guests(control::Sandboxes& sandboxes, control::ActivityTracker& activity, control::Fleet& fleet)
      : sandboxes_(sandboxes), activity_(activity), fleet_(fleet) {}

  // Waits for a sandbox that is still starting, and wakes one whose policy has it wake for that
  // use.
  Task<GuestConnection> connect(SandboxRef target, Use use = Use::access);
  // After an interruption. It wakes nothing: the sandbox may have been put to sleep on purpose.
  Task<> reconnect(GuestConnection& connection);
  // For a call that ends at once, and must get through even when every stream is taken.
  Task<std::unique_ptr<guest_client::GuestCall>> connect_without_slot(SandboxRef target);
  // A connection to a port of the guest, whose stream is `call->channel().raw()`.
  Task<GuestConnection> dial(SandboxRef target, int64_t port, StreamOwner stream_owner);
  // With the size that they count against.
  Task<std::pair<node::Stats, Size>> stats(SandboxRef target);
  MachineHealth health(const Sandbox& sandbox) const {
    return fleet_.health(sandbox.node_id, sandbox.id);
  }

 private:
  Task<GuestConnection> open(SandboxRef target, Use use, StreamOwner stream_owner);
  Task<std::unique_ptr<guest_client::GuestCall>> connect_to_agent(SandboxRef target, Use use);

  control::Sandboxes& sandboxes_;
  control::ActivityTracker& activity_;
  control::Fleet& fleet_;
  StreamLimits limits_;
};

}  // namespace space::dataplane
