#include "base/time.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.hpp"

namespace space {

Time now() { return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now()); }

std::string format_time(Time time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t whole = seconds.time_since_epoch().count();
  std::tm parts{};
  ::gmtime_r(&whole, &parts);
  std::array<char, 32> text{};
  const size_t length = std::strftime(text.data(), text.size(), "%FT%T.", &parts);
  const std::string fraction = cat(1'000'000 + (time - seconds).count()).substr(1);
  return cat(std::string_view{text.data(), length}, fraction, 'Z');
}

std::optional<Time> parse_time(std::string_view text) {
  const std::string whole{text};
  std::tm parts{};
  const char* rest = ::strptime(whole.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  Duration fraction{};
  if (*rest == '.') {
    ++rest;
    for (Duration digit = 100ms; *rest >= '0' && *rest <= '9'; digit /= 10)
      fraction += digit * (*rest++ - '0');
  }
  if (::strptime(rest, "%z", &parts) != whole.c_str() + whole.size()) return std::nullopt;
  const std::chrono::seconds offset{parts.tm_gmtoff};
  return Time{std::chrono::seconds{::timegm(&parts)}} + fraction - offset;
}

std::optional<Duration> parse_duration(std::string_view text) {
  constexpr std::string_view kUnits = "smhd";
  constexpr std::array<Duration, 4> kUnitLengths{1s, 1min, 1h, 24h};
  // Durations are capped at 200 years, so that adding one to any clock cannot overflow.
  constexpr Duration kMax = 24h * 365 * 200;
  if (text.size() < 2 || text.size() > 24) return std::nullopt;
  const size_t unit = kUnits.find(text.back());
  text.remove_suffix(1);
  const bool plain = text.find_first_not_of("0123456789.") == std::string_view::npos;
  const size_t whole_digits = std::min(text.find('.'), text.size());
  if (unit == std::string_view::npos || !plain || whole_digits == 0 || whole_digits > 9 ||
      text.back() == '.') {
    return std::nullopt;
  }
  double number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ptr != text.end() || number <= 0) {
    return std::nullopt;
  }
  const auto length = number * kUnitLengths.at(unit);
  return length > kMax ? kMax : std::max(std::chrono::round<Duration>(length), Duration{1});
}

std::string format_duration(Duration duration) {
  return duration % 1s == 0s ? cat(duration / 1s, " s") : cat(duration / 1ms, " ms");
}

}  // namespace space
