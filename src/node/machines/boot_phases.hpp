#pragma once

#include "telemetry/traces.hpp"

namespace space::node {

inline const telemetry::Histogram kBootPhases{
    "space_boot_phase_seconds", "What a node does to start a machine, for a pool or a caller"};

}  // namespace space::node
