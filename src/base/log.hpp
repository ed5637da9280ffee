// Logs one line per event to standard error. Control characters are escaped, so that untrusted
// input cannot forge a line or send escape sequences to the operator's terminal.
#pragma once

#include "base/text.hpp"

namespace space::log {

// Formats an event as a line. This is a function pointer so that the guest agent does not link the
// formats that it never uses.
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
