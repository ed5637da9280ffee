#pragma once

#include "node/storage/images.hpp"
#include "runtime/runtime.hpp"

namespace space::node {

// What a machine was booted with, all of which its memory depends on from then on.
struct MachineConfig {
  int format = 1;
  Engine engine = Engine::gvisor;
  std::string title;  // Tells KVM from emulation.
  std::string version;
  std::vector<std::string> cpu;  // Its maker, and the instructions that programs may have found.
  Size size;
  Image image;
  std::map<std::string, std::string> kit;  // The pin of each file, by its name.
  std::vector<runtime::Drive> drives;

  HostProfile host() const { return {engine, title, cpu}; }
};
BOOST_DESCRIBE_STRUCT(MachineConfig, (),
                      (format, engine, title, version, cpu, size, image, kit, drives))

// This host, as a snapshot that `runtime` takes here needs to find it again.
HostProfile this_host(const runtime::Runtime& runtime);

// Throws, with the reason, unless a machine of that origin can go on under `runtime` on this host.
void require_compatible(const MachineConfig& origin, const runtime::Runtime& runtime);

}  // namespace space::node
