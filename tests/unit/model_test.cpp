#include "model/deadlines.hpp"
#include "model/lifecycle.hpp"
#include "model/template_ref.hpp"
#include "support.hpp"

namespace space {
namespace {

using enum SandboxState;

TEST(TemplateRef, ParsesItsThreeForms) {
  EXPECT_EQ(TemplateRef::parse("seed").str(), "seed:latest");
  EXPECT_EQ(TemplateRef::parse("a.B_c-1:v1.2").tag, "v1.2");
  EXPECT_EQ(TemplateRef::parse("a@sha256:0123456789ab").digest, "sha256:0123456789ab");
  for (const char* bad : {"", ".", "..", "a/b", "a:", "a:-x", "a:b:c", "a@sha256:0123",
                          "a@md5:0123456789ab", "a@blake3:0123456789ab"}) {
    EXPECT_EQ(error_of([&] { TemplateRef::parse(bad); }).code(), Code::invalid_argument) << bad;
  }
}

TEST(Id, NeedsItsOwnPrefix) {
  const SandboxId id = SandboxId::generate();
  EXPECT_EQ(SandboxId::parse(id.str()), id);
  EXPECT_FALSE(OperationId::is_valid(id.str()));
  EXPECT_FALSE(SandboxId::is_valid(id.str() + "/.."));
}

template <class E>
std::vector<E> every() {
  std::vector<E> values;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<E>>(
      [&](auto each) { values.push_back(each.value); });
  return values;
}

constexpr Time kNow{1000h};
const Operation kCreate{.kind = OperationKind::create_sandbox, .created_at = kNow};
const Operation kDelete{.kind = OperationKind::delete_sandbox, .created_at = kNow};

Step step(SandboxState state, const std::vector<Operation>& open, bool machine_runs = false,
          Duration later = {}) {
  return next_step(state, open, machine_runs, kNow + later).step;
}

TEST(Lifecycle, OnlyARunningOrPausedSandboxCanCrash) {
  EXPECT_EQ(step(running, {}, true), Step::idle);
  EXPECT_EQ(step(running, {}, false), Step::handle_crash);
  EXPECT_EQ(step(paused, {kCreate}, false), Step::handle_crash);
  for (const SandboxState state : {suspended, stopped, failed, deleted})
    EXPECT_EQ(step(state, {}), Step::idle);
}

TEST(Lifecycle, ADeleteCancelsACreateAndWorksFromEveryState) {
  EXPECT_EQ(step(creating, {kCreate}), Step::create);
  EXPECT_EQ(step(deleting, {kCreate, kDelete}), Step::cancel);
  for (const SandboxState state : every<SandboxState>())
    EXPECT_EQ(step(state, {kDelete}, true), state == deleted ? Step::confirm : Step::destroy);
  EXPECT_EQ(step(deleted, {kDelete}), Step::confirm);
}

TEST(Lifecycle, EveryOperationEnds) {
  EXPECT_EQ(step(creating, {kCreate}, false, 31min), Step::expire);
  EXPECT_EQ(step(deleting, {kDelete}, false, 1000h), Step::destroy);
  Operation tried = kCreate;
  tried.started_at = kNow;
  tried.origin = creating;
  EXPECT_EQ(step(starting, {tried}, false, 31min), Step::create);
  tried.attempts = kMaxAttempts;
  EXPECT_EQ(step(starting, {tried}), Step::give_up);
}

TEST(Lifecycle, EveryStepEndsInAStableStateAndIsRepeatedAfterACrash) {
  for (const OperationKind kind : every<OperationKind>()) {
    for (const SandboxState state : every<SandboxState>()) {
      const Transition plan = transition(kind, state);
      if (!is_work(plan.step)) continue;
      EXPECT_TRUE(is_stable(plan.to)) << name_of(kind) << ' ' << name_of(state);
      const Operation begun{.kind = kind, .attempts = 1, .started_at = kNow, .origin = state};
      EXPECT_EQ(step(plan.through, {begun}, true), plan.step)
          << name_of(kind) << ' ' << name_of(state);
    }
  }
}

TEST(Deadlines, OnlyAStageThatChangesSomethingIsDue) {
  Sandbox sandbox{
      .state = running, .created_at = kNow, .clocks = {.access = kNow + 1h, .command = kNow}};
  EXPECT_EQ(idle_expiry(sandbox), kNow + 7h);
  sandbox.spec.idle_policy = {{{IdleClock::command, 2h, IdleAction::pause},
                               {IdleClock::access, 3h, IdleAction::suspend},
                               {IdleClock::access, 9h, IdleAction::remove}}};
  for (const auto& [state, at] :
       {std::pair{running, 2h}, {paused, 4h}, {suspended, 10h}, {failed, 10h}}) {
    sandbox.state = state;
    EXPECT_EQ(next_deadline(sandbox)->at, kNow + at) << name_of(state);
  }
  sandbox.state = paused;
  sandbox.clocks.next_try = kNow + 100h;
  EXPECT_EQ(next_deadline(sandbox)->kind, OperationKind::delete_sandbox);
  sandbox.spec.max_lifetime = 5min;
  EXPECT_EQ(next_deadline(sandbox)->at, kNow + 5min);
}

}  // namespace
}  // namespace space
