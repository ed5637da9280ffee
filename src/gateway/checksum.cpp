#include "gateway/checksum.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace space::gateway {

struct Checksum::State : XXH3_state_t {};

Checksum::Checksum() : state_(std::make_shared<State>()) { XXH3_64bits_reset(state_.get()); }
void Checksum::add(std::string_view data) {
  XXH3_64bits_update(state_.get(), data.data(), data.size());
}
uint64_t Checksum::value() const { return XXH3_64bits_digest(state_.get()); }

uint64_t Checksum::of(std::string_view data, uint64_t seed) {
  return XXH3_64bits_withSeed(data.data(), data.size(), seed);
}

}  // namespace space::gateway
