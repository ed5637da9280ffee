#include "base/defer.hpp"
#include "support.hpp"

namespace space {
namespace {

Task<> fail(Code code) {
  co_await yield();
  throw Error(code, "failed");
}

Task<> count_after_waiting(int& count) {
  co_await sleep_for(1ms);
  ++count;
}

Task<> count_when_unwound(int& count) {
  const Defer unwound{[&] { ++count; }};
  co_await sleep_forever();
}

TEST(Async, ADeadlineCancelsTheWork) {
  int unwound = 0;
  EXPECT_EQ(error_of([&] {
              run([&] { return with_deadline(1ms, "it", count_when_unwound(unwound)); });
            }).code(),
            Code::deadline);
  EXPECT_EQ(unwound, 1);
}

TEST(Async, AnEarlyFailureDoesNotWaitForItsDeadline) {
  EXPECT_EQ(
      error_of([] { run([] { return with_deadline(24h, "it", fail(Code::conflict)); }); }).code(),
      Code::conflict);
}

TEST(Async, CleanupCanAwaitAfterCancellation) {
  int cleaned = 0;
  run([&] { return race(finally(sleep_forever(), count_after_waiting(cleaned)), yield()); });
  EXPECT_EQ(cleaned, 1);
}

TEST(Async, OnFailureSkipsCleanupOnSuccessAndKeepsTheFirstError) {
  int cleaned = 0;
  run([&] { return on_failure(yield(), count_after_waiting(cleaned)); });
  EXPECT_EQ(cleaned, 0);
  EXPECT_EQ(error_of([] {
              run([] { return on_failure(fail(Code::conflict), fail(Code::internal)); });
            }).code(),
            Code::conflict);
}

TEST(Async, StoppingAGroupWaitsForItsTasksAndRefusesMore) {
  int unwound = 0;
  run([&]() -> Task<> {
    TaskGroup group{co_await boost::asio::this_coro::executor};
    for (int i = 0; i < 3; ++i) group.spawn("task", count_when_unwound(unwound));
    co_await sleep_for(1ms);
    group.spawn("never started", sleep_forever());
    co_await group.stop();
    EXPECT_EQ(unwound, 3);
    group.spawn("late", sleep_forever());
    EXPECT_EQ(group.size(), 0);
  });
}

TEST(Async, OffloadCarriesResultsAndErrorsBack) {
  run([]() -> Task<> {
    const auto answer = co_await offload([] { return std::make_unique<int>(42); });
    EXPECT_EQ(*answer, 42);
  });
  EXPECT_EQ(error_of([] {
              run([] { return offload([] { throw Error(Code::conflict, "no"); }); });
            }).code(),
            Code::conflict);
}

TEST(Stream, AWriteToAStalledReaderTimesOut) {
  const Error error = error_of([] {
    run([]() -> Task<> {
      auto [writer, reader] = socket_pair();
      writer.set_write_timeout(1ms);
      co_await writer.write(std::string(16 * kMiB, 'x'));
    });
  });
  EXPECT_EQ(error.code(), Code::deadline);
}

}  // namespace
}  // namespace space
