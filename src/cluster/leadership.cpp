#include "cluster/leadership.hpp"

#include <functional>
#include <optional>
#include <utility>

#include "base/log.hpp"
#include "rpc/peer.hpp"

namespace space::cluster {

using store::Records;

namespace {

constexpr const char* kSeatSetting = "leader";
constexpr Duration kSignOfLife = 1s;
constexpr Duration kVacancy = 5s;

struct LeaderRecord {
  int64_t term = 0;
  int64_t signs = 0;  // Of life. None once it has resigned.

  bool operator==(const LeaderRecord&) const = default;
};
BOOST_DESCRIBE_STRUCT(LeaderRecord, (), (term, signs))

LeaderRecord read_seat(Records& records) {
  return from_json<LeaderRecord>(
      parse_json(records.setting(kSeatSetting).value_or("{}"), "the leader's record"));
}

// False if it is no longer as `expected` has it.
bool replace_seat(Records& records, const std::function<bool(const LeaderRecord&)>& expected,
                  LeaderRecord seat) {
  if (!expected(read_seat(records))) return false;
  records.save_setting(kSeatSetting, to_text(to_json(seat)));
  return true;
}

}  // namespace

Task<int64_t> Leadership::until_elected() {
  std::optional<LeaderRecord> last;
  for (auto since = std::chrono::steady_clock::now();; co_await sleep_for(kSignOfLife / 4)) {
    try {
      const LeaderRecord seen = co_await store_.read(read_seat);
      if (std::exchange(last, seen) != seen) since = std::chrono::steady_clock::now();
      if (seen.signs > 0 && std::chrono::steady_clock::now() - since < kVacancy) continue;
      const auto take = [&](Records& records) {
        return replace_seat(records, [&](const LeaderRecord& seat) { return seat == seen; },
                            {seen.term + 1, 1});
      };
      if (co_await store_.write(take)) co_return seen.term + 1;
    } catch (const Error& error) {
      if (error.code() != Code::unavailable) throw;
      last.reset();  // The leader could give no sign either.
    }
  }
}

Task<> Leadership::until_replaced(int64_t term) {
  const auto is_ours = [term](const LeaderRecord& seat) { return seat.term == term; };
  for (int64_t signs = 2;; ++signs) {
    co_await sleep_for(kSignOfLife);
    try {
      if (!co_await store_.write(
              [&](Records& records) { return replace_seat(records, is_ours, {term, signs}); }))
        co_return;
    } catch (const Error& error) {
      if (error.code() != Code::unavailable) throw;
    }
  }
}

Task<> Leadership::resign(int64_t term) {
  try {
    co_await store_.write([term](Records& records) {
      replace_seat(records, [term](const LeaderRecord& seat) { return seat.term == term; },
                   {term, 0});
    });
  } catch (const Error& error) {
    log::warn("cannot hand over: ", error.what());
  }
}

store::Store::Job Leadership::guard(int64_t term) {
  return [term](Records& records) {
    if (read_seat(records).term != term) throw rpc::unreachable("another controller leads now");
  };
}

}  // namespace space::cluster
