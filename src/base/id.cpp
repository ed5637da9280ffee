#include "base/id.hpp"

#include <sys/random.h>

#include "base/time.hpp"

namespace space {

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  for (size_t filled = 0; filled < count;) {
    filled += check(::getrandom(bytes.data() + filled, count - filled, 0), "read random bytes");
  }
  return bytes;
}

std::string new_uuid() {
  std::string bytes = random_bytes(16);
  const int64_t milliseconds = now().time_since_epoch() / 1ms;
  for (int i = 0; i < 6; ++i) bytes[i] = static_cast<char>(milliseconds >> (40 - 8 * i));
  bytes[6] = static_cast<char>(0x70 | (bytes[6] & 0x0f));  // Version 7.
  bytes[8] = static_cast<char>(0x80 | (bytes[8] & 0x3f));  // The variant bits of RFC 9562.
  std::string text = to_hex(bytes);
  for (const size_t at : {8, 13, 18, 23}) text.insert(at, 1, '-');
  return text;
}

bool is_uuid(std::string_view text) {
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  if (text.size() != kShape.size()) return false;
  for (size_t i = 0; i < kShape.size(); ++i) {
    const bool fits = kShape[i] == '-' ? text[i] == '-' : is_lower_hex(to_lower(text.substr(i, 1)));
    if (!fits) return false;
  }
  return true;
}

}  // namespace space
