#include "cli/framework/console.hpp"

namespace space::cli {
namespace {

struct ControlCode {
  size_t bytes = 0;
  uint16_t code_point = 0;
};

// Returns the control character that the UTF-8 `text` begins with, if any. Besides ASCII's, those
// are the C1 codes, which terminals obey too, and the codes that reverse the direction of text.
std::optional<ControlCode> control_code_at(std::string_view text) {
  const auto byte = [&](size_t at) {
    return at < text.size() ? static_cast<uint8_t>(text[at]) : 0;
  };
  if (has_control_characters(text.substr(0, 1)))
    return ControlCode{1, static_cast<uint16_t>(byte(0))};
  if (byte(0) == 0xc2 && byte(1) >= 0x80 && byte(1) < 0xa0)
    return ControlCode{2, static_cast<uint16_t>(byte(1))};
  if (byte(0) != 0xe2 || byte(1) >> 6 != 2 || byte(2) >> 6 != 2) return std::nullopt;
  const auto point = static_cast<uint16_t>(0x2000 | (byte(1) & 0x3f) << 6 | (byte(2) & 0x3f));
  if ((point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069))
    return ControlCode{3, point};
  return std::nullopt;
}

}  // namespace

std::string strip_control_codes(std::string_view text) {
  std::string shown;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::optional<ControlCode> code = control_code_at(text.substr(at));
    if (text.substr(at).starts_with("\x1b[")) {
      at = std::min(text.find_first_not_of("0123456789;?", at + 2), text.size());
    } else if (!code || text[at] == '\n' || text[at] == '\t') {
      shown += text[at];
    } else {
      at += code->bytes - 1;
    }
  }
  return shown;
}

std::string escape_control_codes(std::string_view text) {
  std::string shown;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::optional<ControlCode> code = control_code_at(text.substr(at));
    if (!code) {
      shown += text[at];
    } else if (text[at] == '\n') {
      shown += "\\n";
    } else {
      const std::string halves{static_cast<char>(code->code_point >> 8),
                               static_cast<char>(code->code_point)};
      shown += cat("\\u", to_hex(halves));
      at += code->bytes - 1;
    }
  }
  return shown;
}

}  // namespace space::cli
