#pragma once

#include <cstdint>
#include <optional>

namespace space::api::native {

// The id of an output event: the offset just past its bytes, under an epoch. Ids must keep rising
// even when a stream has to start over, which a new epoch allows. Together they stay below 2^53,
// and no small number is an id.
struct EventId {
  static constexpr int kOffsetBits = 44;
  static constexpr uint64_t kLastEpoch = (uint64_t{1} << (53 - kOffsetBits)) - 1;

  uint64_t epoch = 1;
  uint64_t offset = 0;

  // Empty if we could not have sent `number`.
  static std::optional<EventId> from_number(uint64_t number) {
    const uint64_t epoch = number >> kOffsetBits;
    if (epoch == 0 || epoch > kLastEpoch) return std::nullopt;
    return EventId{epoch, number - (epoch << kOffsetBits)};
  }

  uint64_t number() const { return (epoch << kOffsetBits) + offset % (uint64_t{1} << kOffsetBits); }
};

}  // namespace space::api::native
