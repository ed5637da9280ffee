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

constexpr Time kNow{1000h};
const Operation kCreate{.kind = OperationKind::create_sandbox, .created_at = kNow};
const Operation kDelete{.kind = OperationKind::delete_sandbox, .created_at = kNow};

Step step(SandboxState state, const std::vector<Operation>& open, bool machine_runs = false,
          Duration later = {}) {
  return next_step(state, open, machine_runs, kNow + later);
}

TEST(Lifecycle, OnlyARunningSandboxMissesItsMachine) {
  EXPECT_EQ(step(running, {}, true), Step::rest);
  EXPECT_EQ(step(running, {}, false), Step::mourn);
  for (const SandboxState state : {stopped, failed, deleted})
    EXPECT_EQ(step(state, {}), Step::rest);
}

TEST(Lifecycle, ADeleteOvertakesACreateAndWorksFromEveryState) {
  EXPECT_EQ(step(creating, {kCreate}), Step::boot);
  EXPECT_EQ(step(deleting, {kCreate, kDelete}), Step::cancel);
  for (const SandboxState state : {running, stopped, failed, deleting})
    EXPECT_EQ(step(state, {kDelete}), Step::destroy);
  EXPECT_EQ(step(deleted, {kDelete}), Step::confirm);
}

TEST(Lifecycle, EveryOperationEnds) {
  EXPECT_EQ(step(creating, {kCreate}, false, 31min), Step::expire);
  EXPECT_EQ(step(deleting, {kDelete}, false, 1000h), Step::destroy);
  Operation tried = kCreate;
  tried.started_at = kNow;
  EXPECT_EQ(step(starting, {tried}, false, 31min), Step::boot);
  tried.attempts = kMostAttempts;
  EXPECT_EQ(step(starting, {tried}), Step::give_up);
}

}  // namespace
}  // namespace space
