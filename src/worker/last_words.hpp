#pragma once

#include <algorithm>
#include <string>

namespace space::worker {

// Keeps the end of a program's output, for the error that its failure would give.
inline void add_last_words(std::string& tail, std::string_view output) {
  constexpr size_t kKept = 4000;
  tail += output;
  tail.erase(0, tail.size() - std::min(tail.size(), kKept));
}

}  // namespace space::worker
