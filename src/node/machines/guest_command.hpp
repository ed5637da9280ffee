#pragma once

#include <functional>
#include <vector>

#include "base/files.hpp"
#include "guest_client/guest_call.hpp"
#include "model/template.hpp"

namespace space::node {

class MachineTable;

// Helpers for the commands that the node itself runs in guests, such as build steps and probes.

// Returns the variables of both environments as one list. A name that is in both is listed twice,
// and the agent uses the later value, from `overrides`.
std::vector<protocol::Variable> variables_of(const Environment& defaults,
                                             const Environment& overrides = {});

using OutputHandler = std::function<Task<>(protocol::Output)>;

// Runs a process in the guest, and returns how it exited. Unless `input` is -1, the process's
// standard input is what can be read from that descriptor.
Task<protocol::Exited> run_in_guest(MachineTable& table, SandboxId id, protocol::ProcessSpec spec,
                                    OutputHandler handle = {}, int input = -1);

// Runs a shell that does nothing, if the image has one, so that the first real command finds the
// guest's caches filled.
Task<> warm_up(MachineTable& table, SandboxId id);

// Waits for each app to be ready. If a required app fails or is not ready in time, throws an error
// that includes the app's last output, or else the reason why its readiness could not be checked.
Task<> until_apps_ready(MachineTable& table, SandboxId id, std::vector<App> apps, Environment env);

}  // namespace space::node
