#include "oci/challenge.hpp"

#include "base/text.hpp"

namespace space::oci {

namespace {

// Removes the text up to the first `end`, and that character, from `rest`. Returns the text.
std::string_view take_until(std::string_view& rest, char end) {
  const std::string_view text = rest.substr(0, rest.find(end));
  rest.remove_prefix(std::min(text.size() + 1, rest.size()));
  return trim(text);
}

std::string take_value(std::string_view& rest) {
  rest = trim(rest);
  if (!rest.starts_with('"')) return std::string{take_until(rest, ',')};
  std::string value;
  for (rest.remove_prefix(1); !rest.empty() && rest[0] != '"'; rest.remove_prefix(1)) {
    if (rest[0] == '\\' && rest.size() > 1) rest.remove_prefix(1);
    value += rest[0];
  }
  take_until(rest, ',');
  return value;
}

}  // namespace

Challenge Challenge::parse(std::string_view header) {
  Challenge challenge{to_lower(take_until(header, ' '))};
  while (!header.empty()) {
    std::string name = to_lower(take_until(header, '='));
    challenge.parameters.emplace(std::move(name), take_value(header));
  }
  return challenge;
}

}  // namespace space::oci
