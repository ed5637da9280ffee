#pragma once

#include "control/sandboxes/sandboxes.hpp"
#include "dataplane/stream_limits.hpp"

namespace space::dataplane {

// Identifies a sandbox, and the organisation on whose behalf it is accessed.
struct SandboxRef {
  OrgId org;
  SandboxId sandbox;

  static SandboxRef of(const Session& session) { return {session.org_id, session.sandbox_id}; }
};

// An open connection to a guest's agent. It counts against the stream limits until it is destroyed.
struct GuestConnection {
  StreamLimits::Slot slot;
  SandboxRef target;
  control::ActivityTracker::Hold in_use;
  std::unique_ptr<guest_client::GuestCall> guest;

  guest_client::GuestCall* operator->() const { return guest.get(); }
};

// Opens connections to the agents inside guests. All data-plane traffic goes through this class,
// which checks that the sandbox belongs to the caller's organisation.
class GuestDialer {
 public:
  GuestDialer(control::Sandboxes& sandboxes, control::ActivityTracker& activity,
              control::Fleet& fleet)
      : sandboxes_(sandboxes), activity_(activity), fleet_(fleet) {}

  // Connects to the guest's agent. Waits for a sandbox that is still starting, and wakes a sleeping
  // sandbox if its idle policy allows a wake for this `use`, or if its node preempted it while it
  // was running.
  Task<GuestConnection> connect(SandboxRef target, Use use = Use::access);
  // Replaces a connection that was interrupted to freeze the sandbox. The reconnect does not count
  // as activity, so it does not wake a sandbox that was paused or suspended on purpose.
  Task<> reconnect(GuestConnection& connection);
  // Connects without counting against the stream limits. This is for short requests, such as a
  // signal, that must get through even when every stream slot is taken.
  Task<std::unique_ptr<guest_client::GuestCall>> connect_without_slot(SandboxRef target);
  // Opens a TCP connection to a port inside the guest. The byte stream is
  // `connection->channel().raw()`.
  Task<GuestConnection> dial(SandboxRef target, int64_t port, StreamOwner stream_owner);
  // Returns the sandbox's current resource usage, and the size that limits that usage.
  Task<std::pair<node::Stats, Size>> stats(SandboxRef target);
  // Loads a release into the sandbox's Docker daemon, as the image `name`.
  Task<> load_image(SandboxRef target, Release release, std::string name);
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
