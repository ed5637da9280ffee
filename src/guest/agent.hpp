#pragma once

#include "guest/workload.hpp"

namespace space::guest {

// Runs the guest agent: fetches the sandbox's identity from the host, then serves the host's calls.
// Never returns.
Task<> run_agent(Executor executor, Kernel kernel);

}  // namespace space::guest
