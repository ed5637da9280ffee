#pragma once

#include <netinet/in.h>

#include <string>
#include <vector>

namespace space::guest::docker {

// The host merges TCP segments into packets of up to 64 KiB. gVisor cannot split those again, so it
// forwards them only over links that take them whole.
constexpr uint32_t kGvisorMtu = 65535;

// The bridges and firewall rules of the guest's first network namespace. gVisor drops both when it
// restores a snapshot, and a running Docker daemon never makes them again.
class Bridges {
 public:
  static Bridges capture();
  // Makes again what is missing.
  void restore() const;

 private:
  struct Bridge {
    std::string name;
    in_addr address{};
    uint8_t prefix_bits = 0;
  };

  std::vector<Bridge> bridges_;
  std::vector<std::string> tables_;  // Each is a request that replaces one table of iptables.
};

// Returns how many veth devices lead from the first network namespace to another.
size_t count_veth_devices();

}  // namespace space::guest::docker
