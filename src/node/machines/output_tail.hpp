#pragma once

#include "base/text.hpp"

namespace space::node {

// Appends `output` to `tail`, and keeps only the end, to be quoted in an error if the program
// fails.
inline void add_output_tail(std::string& tail, std::string_view output) {
  constexpr size_t kKept = 4000;
  add_to_tail(tail, output, kKept);
}

}  // namespace space::node
