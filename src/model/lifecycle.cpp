#include "model/lifecycle.hpp"

#include <array>

namespace space {
namespace {

using enum SandboxState;
using enum OperationKind;

// A set of states that can be built at compile time.
class States {
 public:
  constexpr States(std::initializer_list<SandboxState> states) {
    for (const SandboxState state : states) bits_ |= 1U << static_cast<unsigned>(state);
  }
  constexpr bool has(SandboxState state) const {
    return (bits_ >> static_cast<unsigned>(state) & 1) != 0;
  }

 private:
  unsigned bits_ = 0;
};

struct Rule {
  OperationKind kind;
  States from;
  Step step;
  // If `through` or `to` is unset, it is the state that the sandbox came from.
  std::optional<SandboxState> through;
  std::optional<SandboxState> to;
};

constexpr States kStable{running, paused, suspended, stopped, failed};

// clang-format off
constexpr auto kRules = std::to_array<Rule>({
  // Operation                From                          Step              Through        To
  {create_sandbox,            {creating},                   Step::create,     starting,      running},
  {start_sandbox,             {stopped, failed},            Step::start,      starting,      running},
  {pause_sandbox,             {running},                    Step::pause,      pausing,       paused},
  {resume_sandbox,            {paused},                     Step::resume,     resuming,      running},
  {wake_sandbox,              {paused},                     Step::resume,     resuming,      running},
  {suspend_sandbox,           {running, paused},            Step::suspend,    suspending,    suspended},
  {restore_sandbox,           {suspended},                  Step::restore,    restoring,     running},
  {wake_sandbox,              {suspended},                  Step::restore,    restoring,     running},
  {stop_sandbox,              {running, paused, suspended}, Step::stop,       stopping,      stopped},
  {kill_sandbox,              {running, paused, suspended}, Step::stop,       stopping,      stopped},
  {checkpoint_sandbox,        {running, paused},            Step::checkpoint, checkpointing, {}},
  {fork_sandbox,              {running, paused},            Step::fork,       checkpointing, {}},
  {rollback_sandbox,          kStable,                      Step::rollback,   restoring,     suspended},
  {update_sandbox,            kStable,                      Step::update,     {},            {}},
  {enable_sandbox_snapshots,  kStable,                      Step::update,     {},            {}},
  {disable_sandbox_snapshots, kStable,                      Step::update,     {},            {}},
});
// clang-format on

}  // namespace

Transition transition(OperationKind kind, SandboxState state) {
  if (kind == delete_sandbox)
    return state == deleted ? Transition{Step::confirm, state}
                            : Transition{Step::destroy, state, deleting, deleted};
  bool is_already_done = false;
  for (const Rule& rule : kRules) {
    if (rule.kind != kind) continue;
    if (rule.from.has(state))
      return {rule.step, state, rule.through.value_or(state), rule.to.value_or(state)};
    is_already_done |= rule.to == state;
  }
  return {is_already_done ? Step::confirm : Step::refuse, state};
}

Transition next_step(SandboxState state, std::span<const Operation> open, bool machine_runs,
                     Time now) {
  if (has_machine(state) && !machine_runs) return {Step::handle_crash, state};
  if (open.empty()) return {Step::idle, state};
  const Operation& first = open.front();
  const bool is_delete = first.kind == delete_sandbox;
  if (!is_delete && (state == deleting || state == deleted)) return {Step::cancel, state};

  // An interrupted operation starts again from the state in which it first found the sandbox.
  const SandboxState from = is_stable(state) || is_delete ? state : first.origin.value_or(state);
  if (first.attempts >= kMaxAttempts && state != deleted) return {Step::give_up, from};
  // A fork that has created its children only waits for them, whatever the parent's state is now.
  if (first.kind == fork_sandbox && first.outcome) return {Step::fork, from};
  if (!is_delete && !first.started_at && now - first.created_at > kStartDeadline)
    return {Step::expire, from};
  return transition(first.kind, from);
}

bool is_stable(SandboxState state) { return kStable.has(state) || state == deleted; }

bool is_becoming_running(SandboxState state) {
  return States{creating, starting, resuming, restoring, checkpointing}.has(state);
}

bool has_machine(SandboxState state) { return States{running, paused}.has(state); }

bool is_asleep(SandboxState state) {
  return States{pausing, paused, suspending, suspended}.has(state);
}

}  // namespace space
