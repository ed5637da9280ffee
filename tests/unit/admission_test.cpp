#include "node/capacity/admission.hpp"

#include "model/quota.hpp"
#include "support.hpp"

namespace space {
namespace {

using node::Admission;

Task<> enter_and_note(Admission& admission, OrgId org, char name, std::string& order) {
  const Admission::Ticket ticket = co_await admission.enter({.org = org, .size_mib = 1});
  order += name;
}

TEST(Admission, ALateOrganisationDoesNotWaitBehindAnothersBurst) {
  run([]() -> Task<> {
    Admission admission{{.memory_mib = 100}, 1, [] { return 100; }};
    std::optional<Admission::Ticket> only_turn = co_await admission.enter({.size_mib = 1});
    TaskGroup tasks{co_await boost::asio::this_coro::executor};
    const std::array orgs{OrgId::generate(), OrgId::generate()};
    std::string order;
    for (const char name : std::string{"aaaabb"})
      tasks.spawn("entering", enter_and_note(admission, orgs.at(name - 'a'), name, order));
    while (admission.waiting() < 6) co_await yield();
    only_turn.reset();
    co_await tasks.until_below(1);
    EXPECT_EQ(order, "ababaa");
    EXPECT_EQ(admission.committed_mib(), 0);
  });
}

TEST(Admission, MemoryThatIsPromisedIsNotGivenTwice) {
  run([]() -> Task<> {
    Admission admission{{.memory_mib = 1000}, 4, [] { return 500; }};
    const Admission::Request request{.size_mib = 512, .start_mib = 100};
    EXPECT_TRUE(admission.has_room_for_background(request));
    Admission::Ticket starting = co_await admission.enter({.size_mib = 512, .start_mib = 200});
    EXPECT_FALSE(admission.has_room_for_background(request));
    starting.turn.reset();
    EXPECT_TRUE(admission.has_room_for_background(request));
  });
}

TEST(Quota, RefusesOnlyWhatAddsToWhatIsOver) {
  const Quota quota{.vcpu = 2};
  EXPECT_NO_THROW(quota.require_room({.vcpu = 5}, {.sandboxes = 1, .vcpu = -1}));
  EXPECT_NO_THROW(quota.require_room({.vcpu = 1}, {.vcpu = 1}));
  EXPECT_EQ(error_of([&] { quota.require_room({.vcpu = 2}, {.vcpu = 1}); }).code(),
            Code::quota_exceeded);
}

}  // namespace
}  // namespace space
