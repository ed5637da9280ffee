#pragma once

#include <set>
#include <vector>

#include "node/builds/build_step.hpp"

namespace space::node {

// The disks behind one step's cache mounts and bind mounts. Keep this object until the step's guest
// has ended.
class StepDrives {
 public:
  // Waits until no other step uses any of the caches, because an ext4 disk can have only one
  // writer. Those in `to_empty` start afresh.
  static Task<StepDrives> open(const BuildEnv& build_env, BuildSession& session,
                               const BuildStep& step, std::set<std::string> to_empty);

  const std::vector<runtime::Drive>& drives() const { return drives_; }
  // Deletes the disk of the bind mounts.
  Task<> discard_binds() const;

 private:
  std::vector<runtime::Drive> drives_;
  std::vector<ObjectStore::Lease> caches_;
  std::vector<Semaphore::Permit> locks_;
  fs::path bind_disk_;
};

}  // namespace space::node
