#pragma once

#include "store/store.hpp"
#include "worker/worker.hpp"

namespace space::control {

// With no reconciler at work: ends every machine, keeping its disk, and returns how many there
// were. With no `store`, the next server finds them failed.
Task<size_t> stop_machines(store::Store* store, worker::Worker& worker);

}  // namespace space::control
