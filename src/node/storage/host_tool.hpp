#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/async.hpp"
#include "base/files.hpp"
#include "base/subprocess.hpp"

namespace space::node {

// The user for a tool that reads untrusted data.
constexpr uid_t kNobody = 65534;

// Describes how to run a program on the host that may take long, or that reads untrusted data.
struct HostTool {
  std::vector<std::string> argv;
  std::vector<std::string> env;
  std::optional<ProcessUser> user;
  std::vector<int> extra_fds;  // Passed to the program as descriptors 3, 4 and so on.
  int highest_good_status = 0;
  // If this is set, the tool gets an empty /tmp of that size, which goes when the tool ends.
  int64_t private_tmp_bytes = 0;
};

// Runs the tool, and passes its output to `show` as it arrives. If the tool fails, throws an error
// that quotes the end of the output. Cancelling the task kills the tool.
Task<> run(HostTool tool, std::function<void(std::string_view)> show = {});

}  // namespace space::node
