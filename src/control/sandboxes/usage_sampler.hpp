#pragma once

#include <deque>
#include <map>
#include <vector>

#include "control/nodes/fleet.hpp"
#include "store/store.hpp"

namespace space::control {

// Samples the CPU, memory and disk use of sandboxes. It follows only the sandboxes that it has been
// asked about, and keeps their last hour of samples in memory.
class UsageSampler {
 public:
  struct Sample {
    Time time;
    Size size;
    double cpu_percent = 0;
    int64_t memory_bytes = 0;
    int64_t disk_bytes = 0;
  };

  UsageSampler(store::Store& store, Fleet& fleet) : store_(store), fleet_(fleet) {}

  void follow(const SandboxId& id) { histories_[id]; }
  // Returns the sandbox's samples, oldest first, and follows the sandbox until it has no sample
  // from the last hour.
  Task<std::vector<Sample>> samples(SandboxId id);
  Task<> run();

 private:
  struct History {
    std::deque<Sample> samples;
    int64_t cpu_us = 0;
  };
  Task<> measure(SandboxId id);

  store::Store& store_;
  Fleet& fleet_;
  std::map<SandboxId, History> histories_;
};

}  // namespace space::control
