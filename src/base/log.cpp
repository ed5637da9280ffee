#include "base/log.hpp"

#include <unistd.h>

#include "base/time.hpp"

namespace space::log {
namespace {

std::string plain_line(std::string_view level, std::string_view message) {
  std::string line = cat(format_time(now()), ' ', level, ' ');
  for (const char& c : message) {
    const std::string_view one{&c, 1};
    line += has_control_characters(one) ? cat("\\x", to_hex(one)) : std::string{one};
  }
  return line;
}

}  // namespace

Format& format() {
  static Format chosen = plain_line;
  return chosen;
}

void write_line(std::string line) {
  line += '\n';
  // Use a single write, so that lines from several threads do not interleave. A failure is ignored,
  // because there is nowhere to report it.
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace space::log
