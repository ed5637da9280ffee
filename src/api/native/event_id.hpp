#pragma once

#include <cstdint>
#include <optional>

namespace space::api::native {

// The id of an output event, from which a client can resume. The low bits are the stream offset
// just past the event's bytes, and the high bits are an epoch. Ids must always increase, so the
// epoch is incremented when a stream restarts at a lower offset. An id stays below 2^53, which
// JavaScript represents exactly. Epochs start at 1, so a small number is never a valid id.
struct EventId {
  static constexpr int kOffsetBits = 44;
  static constexpr int64_t kMaxOffset = (int64_t{1} << kOffsetBits) - 1;
  static constexpr uint64_t kLastEpoch = (uint64_t{1} << (53 - kOffsetBits)) - 1;

  uint64_t epoch = 1;
  uint64_t offset = 0;

  // Decodes an id. Returns nullopt if `number` is not an id that this server could have sent.
  static std::optional<EventId> from_number(uint64_t number) {
    const uint64_t epoch = number >> kOffsetBits;
    if (epoch == 0 || epoch > kLastEpoch) return std::nullopt;
    return EventId{epoch, number - (epoch << kOffsetBits)};
  }

  uint64_t number() const { return (epoch << kOffsetBits) + offset % (uint64_t{1} << kOffsetBits); }
};

}  // namespace space::api::native
