#pragma once

#include "guest/workload.hpp"

namespace space::guest {

// Gets this sandbox's identity from the host, then answers its calls for ever.
Task<> run_agent(Executor executor, Kernel kernel);

}  // namespace space::guest
