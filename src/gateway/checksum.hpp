#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace space::gateway {

// Computes the XXH3 of data that arrives in pieces. It detects corruption, but not tampering.
class Checksum {
 public:
  Checksum();
  void add(std::string_view data);
  uint64_t value() const;

  static uint64_t of(std::string_view data, uint64_t seed);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace space::gateway
