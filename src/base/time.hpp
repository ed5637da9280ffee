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
// RFC 3339, in UTC, to the microsecond.
std::string format_time(Time time);
// RFC 3339, with any offset.
std::optional<Time> parse_time(std::string_view text);
// A positive number and one of s, m, h, d, such as "30s" or "1.5m".
std::optional<Duration> parse_duration(std::string_view text);
// For messages: "30 s", "250 ms".
std::string format_duration(Duration duration);

}  // namespace space
