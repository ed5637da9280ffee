// The steps that start, change and end a sandbox's machine. Each ends by recording its operation's
// success. step_failure.hpp explains how they fail.
#pragma once

#include "control/reconcile/step_context.hpp"

namespace space::control::steps {

Task<> create(StepContext& step);
Task<> start(StepContext& step);
Task<> update(StepContext& step);
Task<> pause(StepContext& step);
Task<> resume(StepContext& step);
Task<> restore(StepContext& step);
Task<> stop(StepContext& step);
Task<> destroy(StepContext& step);

}  // namespace space::control::steps
