#pragma once

#include "node/machines/node_core.hpp"
#include "node/network/network_service.hpp"

namespace space::node {

// Until cancelled, gives each scrape this node's memory, queue and egress verdicts.
Task<> export_gauges(NodeCore& core, NetworkService& network);

}  // namespace space::node
