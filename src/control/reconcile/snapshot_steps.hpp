// The steps that take a snapshot, or go back to one. A snapshot is always taken in this order:
// freeze the machine, capture it, make the capture durable, and record it. Nothing is destroyed
// until the record has been committed. step_failure.hpp explains how these steps fail.
#pragma once

#include "control/reconcile/step_context.hpp"

namespace space::control::steps {

Task<> suspend(StepContext& step);
Task<> checkpoint(StepContext& step);
Task<> fork(StepContext& step);
Task<> rollback(StepContext& step);

}  // namespace space::control::steps
