#include "control/accounts/fair_limiter.hpp"

#include "support.hpp"

namespace space {
namespace {

Task<> wait_in_line(control::FairLimiter& turns, std::string caller, std::string& refused) {
  try {
    co_await turns.run(caller, sleep_forever());
  } catch (const Error& error) {
    if (error.code() != Code::unavailable) throw;
    refused += caller;
  }
}

TEST(FairLimiter, OneCallerCannotTakeEveryPlace) {
  run([]() -> Task<> {
    control::FairLimiter turns{"things", 1, 2};
    TaskGroup tasks{co_await boost::asio::this_coro::executor};
    std::string refused;
    for (const char caller : std::string_view{"aaaabbccdde"})
      tasks.spawn("waiting", wait_in_line(turns, cat(caller), refused));
    co_await tasks.until_below(9);
    EXPECT_EQ(refused, "aae");
    co_await tasks.stop();
    co_await turns.run("a", yield());  // It would throw if a place had not been given back.
  });
}

}  // namespace
}  // namespace space
