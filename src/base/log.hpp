// One line per event on standard error. Control characters are escaped, so that no one's input can
// forge a line or drive the operator's terminal.
#pragma once

#include "base/text.hpp"

namespace space::log {

// Makes a line of an event. A pointer, so that the guest need not carry the formats it never uses.
using Format = std::string (*)(std::string_view level, std::string_view message);
Format& format();

void write_line(std::string line);
inline void write(std::string_view level, std::string_view message) {
  write_line(format()(level, message));
}

template <class... Parts>
void info(const Parts&... message) {
  write("info", cat(message...));
}

template <class... Parts>
void warn(const Parts&... message) {
  write("warn", cat(message...));
}

}  // namespace space::log
