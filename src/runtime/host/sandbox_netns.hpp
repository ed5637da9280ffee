#pragma once

#include "base/files.hpp"

namespace space::runtime {

enum class NetDevice : uint8_t {
  tap,   // For a VM, whose engine opens the device by name.
  veth,  // For gVisor, which takes over the interfaces of a second namespace.
};

// A sandbox's whole network: a namespace that holds our end of one link to the guest, and nothing
// else. No packet can leave it, whatever the guest or the host's firewall does. The engine's main
// process runs in it and keeps it alive, so it has no name to leak.
class SandboxNetns {
 public:
  static constexpr const char* kTapName = "tap0";
  static constexpr const char* kGuestMac = "06:00:a9:fe:00:15";

  static SandboxNetns create(NetDevice kind);  // Blocks.
  static SandboxNetns of_process(pid_t pid);

  // A TCP socket inside the namespace, and so the only way to reach the guest.
  Fd make_socket() const;

  const Fd& host_side() const { return host_side_; }
  const Fd& guest_side() const { return guest_side_; }  // For a new veth link only.
  // A user and group id that no other live sandbox on this host has, even under another server.
  uid_t owner() const;

 private:
  Fd host_side_;
  Fd guest_side_;
};

// Puts this thread in a network namespace for the length of a scope.
class ScopedNetns {
 public:
  explicit ScopedNetns(const Fd& target);
  ScopedNetns();  // Visits a new one.
  ScopedNetns(const ScopedNetns&) = delete;
  ScopedNetns& operator=(const ScopedNetns&) = delete;
  ~ScopedNetns();

 private:
  Fd original_;
};

}  // namespace space::runtime
