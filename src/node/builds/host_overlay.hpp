#pragma once

#include <functional>

#include "base/files.hpp"

namespace space::node {

// The root file system of a guest for which the host mounts it, as it does on gVisor. Such a guest
// cannot see the overlay's upper folder, so the host has to read its changes. This object keeps the
// mounts alive after the engine has been killed. Every method blocks, and so does the destructor.
class HostOverlay {
 public:
  // `base` is where `mount_layers` has put the layers, in the engine's mount namespace.
  HostOverlay(pid_t engine, fs::path base);

  // Creates a program at `path` in the guest's root folder. Call this before `baseline`, which then
  // keeps it out of the layer.
  void add_program(const std::string& path, std::string_view bytes) const;
  // See tar::OverlayDiff. Call this before the guest has run any program of its image.
  std::string baseline() const;
  // Calls `read` with a pipe that carries the changes since `baseline` as an image layer. Call this
  // once, after the engine has been killed. It lets go of the mounts.
  void read_layer(std::string_view baseline, const std::function<void(const Fd&)>& read);

 private:
  void confine(const std::function<void()>& work) const;

  Fd mounts_;
  fs::path base_;
};

}  // namespace space::node
