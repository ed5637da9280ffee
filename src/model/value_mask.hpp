// Finds the values of environment variables in a text without keeping those values, so that a
// command's output can be cleaned of them long after the command has started.
#pragma once

#include "base/json.hpp"
#include "model/limits.hpp"

namespace space {

// Recognises one piece of a variable's value by its hash.
struct ValueMask {
  // A shorter value, such as "1" or "true", would be found in text that has nothing to do with it.
  static constexpr size_t kMinBytes = 6;
  static constexpr size_t kMaxBytes = 64;

  std::string name;
  size_t length = 0;
  uint64_t hash = 0;
};
BOOST_DESCRIBE_STRUCT(ValueMask, (), (name, length, hash))

std::vector<ValueMask> masks_for(const Environment& env);

class ValueMasker {
 public:
  void add(const std::vector<ValueMask>& masks);
  // Returns `text` from `start` to `end`, with ${NAME} in place of each value. A text that was cut
  // out of a longer one may begin with the end of a value, so its `start` should be
  // ValueMask::kMaxBytes.
  std::string mask(std::string_view text, size_t start = 0, size_t end = SIZE_MAX) const;

 private:
  std::map<size_t, std::map<uint64_t, std::string>> names_;  // By length, and then by hash.
};

}  // namespace space
