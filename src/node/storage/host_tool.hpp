#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/async.hpp"
#include "base/files.hpp"
#include "base/subprocess.hpp"

namespace space::node {

// A program of the host's that may take long, or is given hostile bytes.
struct HostTool {
  std::vector<std::string> argv;
  std::vector<std::string> env;
  fs::path writable;  // If this names a folder, it can write nowhere else.
  std::optional<ProcessUser> user;
  std::vector<int> extra_fds;  // Its descriptors from 3 on.
  int highest_good_status = 0;
};

// Hands on its output as it comes. Throws the end of that if it fails. Cancelling kills it.
Task<> run(HostTool tool, std::function<void(std::string_view)> show = {});

// Runs `work` on a thread that can write only in `folder`, which is its current one. Blocks.
void confined_to(const fs::path& folder, const std::function<void()>& work);

}  // namespace space::node
