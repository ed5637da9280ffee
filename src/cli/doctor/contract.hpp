#pragma once

#include "cli/doctor/finding.hpp"
#include "server/options.hpp"

namespace space::cli {

// Starts a server of its own in `home`, and tries on real sandboxes what SPACE promises: limits,
// isolation, snapshots, forks and network policy. Returns the end of that server's log.
Task<std::string> check_contract(const server::NodeOptions& node, Engine engine, fs::path home,
                                 ReportFinding report);

}  // namespace space::cli
