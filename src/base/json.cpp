#include "base/json.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace space {

json::value parse_json(std::string_view text, std::string_view what) {
  text = without_bom(text);
  boost::system::error_code error;
  json::value value = json::parse(text, error);  // Fails on nesting deeper than 32 levels.
  if (error) throw Error(Code::invalid_argument, what, " is not valid JSON: ", error.message());
  return value;
}

std::string to_text(const json::value& value) { return repair_utf8(json::serialize(value)); }

}  // namespace space
