#pragma once

#include "node/network/network_service.hpp"

namespace space::node {

// Until cancelled, gives each scrape this node's memory, queue and egress verdicts.
Task<> export_gauges(Worker& worker, NetworkService& network);

}  // namespace space::node
