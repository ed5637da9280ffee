#include "cluster/leadership.hpp"

#include <functional>
#include <optional>
#include <utility>

#include "base/log.hpp"
#include "rpc/peer.hpp"

namespace space::cluster {

using store::Records;

namespace {

constexpr const char* kLeaderSetting = "leader";
constexpr Duration kRenewInterval = 1s;
constexpr Duration kElectionTimeout = 5s;

struct LeaderRecord {
  int64_t term = 0;
  // A counter that the leader increments on each renewal. Zero means that the leader has resigned.
  int64_t signs = 0;

  bool operator==(const LeaderRecord&) const = default;
};
BOOST_DESCRIBE_STRUCT(LeaderRecord, (), (term, signs))

LeaderRecord read_leader(Records& records) {
  return from_json<LeaderRecord>(
      parse_json(records.settings.find(kLeaderSetting).value_or("{}"), "the leader's record"));
}

// Compare-and-swap: writes `leader` if the stored record satisfies `expected`, and returns whether
// it did.
bool replace_leader_if(Records& records, const std::function<bool(const LeaderRecord&)>& expected,
                       LeaderRecord leader) {
  if (!expected(read_leader(records))) return false;
  records.settings.save(kLeaderSetting, to_text(to_json(leader)));
  return true;
}

}  // namespace

Task<int64_t> LeaderElection::until_elected() {
  std::optional<LeaderRecord> last;
  auto since = std::chrono::steady_clock::now();
  for (;;) {
    try {
      const LeaderRecord seen = co_await store_.read(read_leader);
      if (std::exchange(last, seen) != seen) since = std::chrono::steady_clock::now();
      const bool is_leader_alive =
          seen.signs > 0 && std::chrono::steady_clock::now() - since < kElectionTimeout;
      const auto take = [&](Records& records) {
        return replace_leader_if(records,
                                 [&](const LeaderRecord& leader) { return leader == seen; },
                                 {seen.term + 1, 1});
      };
      if (!is_leader_alive) {
        if (co_await store_.write(take)) co_return seen.term + 1;
      }
    } catch (const Error& error) {
      if (error.code() != Code::unavailable) throw;
      // The leader cannot renew while the store is down either, so restart the timeout.
      last.reset();
    }
    co_await sleep_for(kRenewInterval / 4);
  }
}

Task<> LeaderElection::until_replaced(int64_t term) {
  const auto is_ours = [term](const LeaderRecord& leader) { return leader.term == term; };
  for (int64_t signs = 2;; ++signs) {
    co_await sleep_for(kRenewInterval);
    try {
      if (!co_await store_.write(
              [&](Records& records) { return replace_leader_if(records, is_ours, {term, signs}); }))
        co_return;
    } catch (const Error& error) {
      if (error.code() != Code::unavailable) throw;
    }
  }
}

Task<> LeaderElection::resign(int64_t term) {
  try {
    co_await store_.write([term](Records& records) {
      replace_leader_if(records, [term](const LeaderRecord& leader) { return leader.term == term; },
                        {term, 0});
    });
  } catch (const Error& error) {
    log::warn("cannot hand over: ", error.what());
  }
}

store::Store::Job LeaderElection::guard(int64_t term) {
  return [term](Records& records) {
    if (read_leader(records).term != term) throw rpc::unreachable("another controller leads now");
  };
}

}  // namespace space::cluster
