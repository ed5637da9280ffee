#pragma once

#include <set>

#include "base/files.hpp"
#include "gateway/messages.hpp"

namespace space::node {

// The files in which the gateway keeps each sandbox's egress log, its DNS answers and its place in
// a replay. They outlive the sandbox's machine, and so are not in its folder. Every method blocks.
class EgressFiles {
 public:
  explicit EgressFiles(const fs::path& data_dir);

  // Leaves a file out if it cannot be created, because a sandbox must start on a full disk too.
  void open_log(const SandboxId& id, gateway::Attachments& files) const;
  // A copy of `parent` has its programs, with the addresses that they have cached.
  void open_resolutions(const SandboxId& id, const std::optional<SandboxId>& parent,
                        gateway::Attachments& files) const;
  void open_progress(const SandboxId& id, const std::optional<SandboxId>& parent,
                     gateway::Attachments& files) const;
  std::vector<gateway::LogEntry> read_log(const SandboxId& id) const;
  void remove(const SandboxId& id) const;
  // Removes what is left of sandboxes that were deleted while they were on another node, or during
  // a crash. They look like suspended ones, so this goes by age.
  void remove_old(const std::set<SandboxId>& running) const;

 private:
  fs::path log_of(const SandboxId& id) const { return folder_ / cat(id, ".log"); }
  fs::path resolutions_of(const SandboxId& id) const { return folder_ / cat(id, ".dns"); }
  fs::path progress_of(const SandboxId& id) const { return folder_ / cat(id, ".replay"); }

  fs::path folder_;
};

}  // namespace space::node
