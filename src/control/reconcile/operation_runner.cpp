#include "control/reconcile/operation_runner.hpp"

#include "base/defer.hpp"
#include "control/reconcile/machine_steps.hpp"
#include "control/reconcile/snapshot_steps.hpp"
#include "control/reconcile/step_failure.hpp"

namespace space::control {

namespace {

const telemetry::Histogram kAttemptTime{"space_operation_seconds",
                                        "Attempts at operations, by kind and outcome"};

Task<> dispatch_step(StepContext& step) {
  switch (step.plan.step) {
      // clang-format off
    case Step::create:     return steps::create(step);
    case Step::start:      return steps::start(step);
    case Step::update:     return steps::update(step);
    case Step::pause:      return steps::pause(step);
    case Step::resume:     return steps::resume(step);
    case Step::suspend:    return steps::suspend(step);
    case Step::restore:    return steps::restore(step);
    case Step::stop:       return steps::stop(step);
    case Step::checkpoint: return steps::checkpoint(step);
    case Step::fork:       return steps::fork(step);
    case Step::rollback:   return steps::rollback(step);
    case Step::destroy:    return steps::destroy(step);
    default:               throw Error(Code::internal, "that step does no work");
      // clang-format on
  }
}

// Records the attempt's duration as a metric and as a trace span.
void observe_attempt(const StepContext& step, Time start,
                     const std::optional<std::string>& failure) {
  const Operation& operation = step.operation;
  const std::string verb = verb_of(operation.kind);
  kAttemptTime.observe({{"kind", verb}, {"outcome", failure ? "failed" : "succeeded"}},
                       now() - start);
  telemetry::end_span({step.span,
                       operation.traceparent.value_or(""),
                       verb,
                       operation.attempts > 1 ? start : operation.created_at,
                       {{"space.sandbox_id", step.id().str()},
                        {"space.operation_id", operation.id.str()},
                        {"space.attempt", operation.attempts}},
                       failure});
}

// Returns whether the step takes a running guest out of reach.
bool needs_current_history(const StepContext& step) {
  constexpr std::array kSteps{Step::pause, Step::suspend, Step::stop, Step::rollback};
  return step.plan.from == SandboxState::running && !step.is_retry() && !step.is_node_lost &&
         std::ranges::count(kSteps, step.plan.step) > 0;
}

// Runs the step. If it throws AbortedStep, this stores the state in `fallback` and throws the
// cause, so that callers see an error or a cancellation for what it is.
Task<> run_step(StepContext& step, std::optional<SandboxState>& fallback) {
  const Time start = now();
  std::optional<std::string> failure;
  const Defer observe{[&] { observe_attempt(step, start, failure); }};
  try {
    if (needs_current_history(step)) co_await step.core.history.catch_up(step.id());
    co_await dispatch_step(step);
  } catch (const AbortedStep& aborted) {
    fallback = aborted.state;
    failure = Error::from(aborted.cause).what();
    std::rethrow_exception(aborted.cause);
  } catch (...) {
    failure = Error::from().what();
    throw;
  }
}

Task<> until_deleting(Core& core, const SandboxId& id, ChangeNotifier::Watch& watch) {
  return until_changed_to(core.store, watch, [id](store::Records& records) {
    return store::referenced(records.sandboxes.find(id)).state == SandboxState::deleting;
  });
}

}  // namespace

Task<std::optional<StepFailure>> run_operation(Core& core, ClaimedStep claimed,
                                               ChangeNotifier::Watch& watch) {
  const Step kind = claimed.plan.step;
  StepContext step{core, std::move(claimed)};
  std::optional<SandboxState> fallback;
  // A delete cancels a boot, so that it waits neither for the boot nor for the node's start queue.
  const bool boots = kind == Step::create || kind == Step::start || kind == Step::restore;
  Task<> work = boots ? race(run_step(step, fallback), until_deleting(core, step.id(), watch))
                      : run_step(step, fallback);
  try {
    co_await std::move(work);
  } catch (...) {
    co_return StepFailure{Error::from_unless_cancelled(), fallback};
  }
  co_return std::nullopt;
}

}  // namespace space::control
