#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace space {

using namespace std::chrono_literals;

using Duration = std::chrono::microseconds;
using Time = std::chrono::sys_time<Duration>;

Time now();
// Formats a time as RFC 3339, in UTC and with microseconds.
std::string format_time(Time time);
// Parses an RFC 3339 time with any UTC offset.
std::optional<Time> parse_time(std::string_view text);
// Parses a positive number followed by s, m, h or d, such as "30s" or "1.5m".
std::optional<Duration> parse_duration(std::string_view text);
// Formats a duration for a message, such as "30 s" or "250 ms".
std::string format_duration(Duration duration);

}  // namespace space
