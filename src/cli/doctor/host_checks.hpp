#pragma once

#include "cli/doctor/distribution.hpp"
#include "cli/doctor/finding.hpp"

namespace space::cli {

// Returns the facts that someone who reads a report needs about its host.
json::object describe_host(const Distribution& distribution);

// Checks all that a server needs from its host, apart from the engines. Each feature of the kernel
// is tried, since a list of modules says nothing of what is built in or forbidden. Blocks.
void check_host(const Distribution& distribution, const fs::path& system_dir,
                const fs::path& data_dir, const ReportFinding& report);

}  // namespace space::cli
