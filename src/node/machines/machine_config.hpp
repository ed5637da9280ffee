#pragma once

#include "node/storage/images.hpp"
#include "runtime/runtime.hpp"

namespace space::node {

// What a machine was booted with. The guest's memory depends on all of it, so a snapshot records it
// too. It is stored in the sandbox's origin.json.
struct MachineConfig {
  int format = 1;
  Engine engine = Engine::gvisor;
  std::string title;  // The engine's display name, which distinguishes KVM from emulation.
  std::string version;
  // The CPU's vendor, and the instruction sets that programs in the guest may have detected.
  std::vector<std::string> cpu;
  Size size;
  Image image;
  // The files that the engine runs from, such as its program and the guest's kernel. Maps each
  // file's name to its pin (see ArtifactStore).
  std::map<std::string, std::string> kit;
  std::vector<runtime::Drive> drives;

  HostProfile host() const { return {engine, title, cpu}; }
};
BOOST_DESCRIBE_STRUCT(MachineConfig, (),
                      (format, engine, title, version, cpu, size, image, kit, drives))

// Returns the engine and CPU features that a host needs to restore a snapshot taken here by
// `runtime`.
HostProfile this_host(const runtime::Runtime& runtime);

// Throws, with the reason, unless `runtime` on this host can restore a machine of that
// configuration.
void require_compatible(const MachineConfig& origin, const runtime::Runtime& runtime);

}  // namespace space::node
