#pragma once

#include "base/text.hpp"

namespace space::node {

// Keeps the end of a program's output, for the error that its failure would give.
inline void add_output_tail(std::string& tail, std::string_view output) {
  constexpr size_t kKept = 4000;
  add_to_tail(tail, output, kKept);
}

}  // namespace space::node
