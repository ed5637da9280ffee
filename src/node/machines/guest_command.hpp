#pragma once

#include <functional>
#include <vector>

#include "base/files.hpp"
#include "guest_client/guest_call.hpp"
#include "model/template.hpp"

namespace space::node {

class MachineTable;

// Commands of the node's own, in any guest that it runs.

// Where a name is in both, that of `overrides` wins.
std::vector<protocol::Variable> variables_of(const Environment& defaults,
                                             const Environment& overrides = {});

using OutputHandler = std::function<Task<>(protocol::Output)>;

// Runs it to its end, with the file `input`, if any, as its standard input.
Task<protocol::Exited> run_in_guest(MachineTable& table, SandboxId id, protocol::ProcessSpec spec,
                                    OutputHandler handle = {}, fs::path input = {});

// Runs a shell that does nothing, if the image has one, so that the first real command finds the
// guest's caches filled.
Task<> warm_up(MachineTable& table, SandboxId id);

// Waits for each app of the image to be ready. Throws, with its last output, if a required one is
// not in time.
Task<> until_apps_ready(MachineTable& table, SandboxId id, std::vector<App> apps, Environment env);

}  // namespace space::node
