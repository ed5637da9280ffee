#pragma once

#include "base/files.hpp"

namespace space::runtime {

enum class NetDevice : uint8_t {
  tap,   // For a VM, whose engine opens the device by name.
  veth,  // For gVisor, which takes over the veth pair's other end in a second namespace.
};

// A sandbox's network namespace on the host. It holds the host's end of one link to the guest and
// no other external interface, so no packet can leave it, whatever the guest or the host's firewall
// does. The engine's main process runs in it and keeps it alive. It has no name in /run/netns, so a
// crash cannot leak it.
class SandboxNetns {
 public:
  static constexpr const char* kTapName = "tap0";
  static constexpr const char* kGuestMac = "06:00:a9:fe:00:15";

  static SandboxNetns create(NetDevice kind);  // Blocks.
  static SandboxNetns of_process(pid_t pid);

  // Returns a new TCP socket inside the namespace. The guest can be reached only through such a
  // socket.
  Fd make_socket() const;

  const Fd& host_side() const { return host_side_; }
  // The namespace of the guest's end. Set only by `create` with NetDevice::veth.
  const Fd& guest_side() const { return guest_side_; }
  // Returns the user and group id that a VM's engine runs as. No other live sandbox on this host
  // has the same id, even under another server.
  uid_t owner() const;

 private:
  Fd host_side_;
  Fd guest_side_;
};

// Moves the calling thread into a network namespace until the end of the scope.
class ScopedNetns {
 public:
  explicit ScopedNetns(const Fd& target);
  ScopedNetns();  // Creates a new namespace and enters it.
  ScopedNetns(const ScopedNetns&) = delete;
  ScopedNetns& operator=(const ScopedNetns&) = delete;
  ~ScopedNetns();

 private:
  Fd original_;
};

}  // namespace space::runtime
