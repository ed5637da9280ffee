#pragma once

#include "base/error.hpp"
#include "model/limits.hpp"

namespace space {

// Bounds the memory and the time that it takes to parse or to plan one build. The size of a
// Dockerfile bounds neither, because a few bytes can name a long variable or secret many times.
class BuildBudget {
 public:
  static constexpr size_t kMaxMib = 64;
  static constexpr int64_t kMaxMatchSteps = 50'000'000;

  // Accounts for text that is copied, whether or not the copy is kept.
  void spend_bytes(size_t count) {
    bytes_ += count;
    if (bytes_ > kMaxMib << 20)
      throw Error(Code::invalid_argument,
                  "the build's instructions, with their variables and secrets, expand to over ",
                  kMaxMib, " MiB");
  }

  void spend_copy_of(const Environment& variables) {
    constexpr size_t kBytesPerEntry = 100;
    for (const auto& [name, value] : variables)
      spend_bytes(kBytesPerEntry + name.size() + value.size());
  }

  void spend_match_steps(double count) {
    match_steps_ += count;
    if (match_steps_ > kMaxMatchSteps)
      throw Error(Code::invalid_argument,
                  "the operators # % and / edit too much text: a build may ", "take ",
                  kMaxMatchSteps, " steps to match their patterns");
  }

 private:
  size_t bytes_ = 0;
  double match_steps_ = 0;
};

}  // namespace space
