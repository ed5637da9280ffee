#pragma once

#include "node/machines/node_core.hpp"
#include "node/network/network_service.hpp"

namespace space::node {

// Updates the node's metrics, such as memory, admission queue and egress verdicts, for each scrape.
// Runs until it is cancelled.
Task<> export_gauges(NodeCore& core, NetworkService& network);

}  // namespace space::node
