#pragma once

#include "control/sandboxes/sandboxes.hpp"
#include "dataplane/stream_limits.hpp"

namespace space::dataplane {

// A sandbox, and on whose behalf it is wanted.
struct Target {
  OrgId org;
  SandboxId sandbox;

  static Target of(const Session& session) { return {session.org_id, session.sandbox_id}; }
};

// A call to a guest, which holds one of its sandbox's stream slots.
struct Call {
  StreamLimits::Slot slot;
  Target target;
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
  Task<Call> call(Target target, Use use = Use::access);
  // After an interruption. It wakes nothing: the sandbox may have been put to sleep on purpose.
  Task<> redial(Call& call);
  // For a call that ends at once, and must get through even when every stream is taken.
  Task<std::unique_ptr<guest_client::GuestCall>> call_briefly(Target target);
  // A connection to a port of the guest, whose stream is `call->channel().raw()`.
  Task<Call> dial(Target target, int64_t port, StreamOwner party);
  // With the size that they count against.
  Task<std::pair<node::Stats, Size>> stats(Target target);
  MachineHealth health(const Sandbox& sandbox) const {
    return fleet_.health(sandbox.node_id, sandbox.id);
  }

 private:
  Task<Call> open(Target target, Use use, StreamOwner party);
  Task<std::unique_ptr<guest_client::GuestCall>> connect(Target target, Use use);

  control::Sandboxes& sandboxes_;
  control::ActivityTracker& activity_;
  control::Fleet& fleet_;
  StreamLimits limits_;
};

}  // namespace space::dataplane
