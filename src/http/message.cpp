#include "http/message.hpp"

#include <boost/url/parse.hpp>

namespace space::http {

std::optional<std::string_view> Headers::get(std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Field::first);
  if (found == fields_.end()) return std::nullopt;
  return found->second;
}

bool Headers::lists(std::string_view name, std::string_view token) const {
  for (const auto& [field, value] : fields_) {
    if (field != name) continue;
    for (const std::string_view item : split(value, ',')) {
      if (to_lower(trim(item.substr(0, item.find(';')))) == token) return true;
    }
  }
  return false;
}

void Headers::serialize(std::string& out) const {
  constexpr std::string_view kLineBreakers{"\r\n\0", 3};
  for (const auto& [name, value] : fields_) {
    if (value.find_first_of(kLineBreakers) != std::string::npos) {
      throw Error(Code::invalid_argument, "the header ", name, " contains a line break");
    }
    out += cat(name, ": ", value, "\r\n");
  }
}

Response json_response(int status, const json::value& body) {
  return {status, {{"content-type", "application/json"}}, to_text(body)};
}

Response text_response(int status, std::string body) {
  return {status, {{"content-type", "text/plain; charset=utf-8"}}, std::move(body)};
}

Target Target::parse(std::string_view text) {
  const auto url = boost::urls::parse_origin_form(text);
  if (!url) throw Error(Code::invalid_argument, "the request target is not a valid path and query");
  Target target;
  for (std::string segment : url->segments()) target.segments.push_back(std::move(segment));
  for (const auto& parameter : url->params()) target.query.emplace(parameter.key, parameter.value);
  return target;
}

}  // namespace space::http
