#include "base/json.hpp"

#include <algorithm>

#include <boost/json/parser.hpp>
#include <boost/json/serialize.hpp>

namespace space {

json::value parse_json(std::string_view text, std::string_view what) {
  text = without_bom(text);
  boost::system::error_code error;
  json::parser parser;  // Fails on nesting deeper than 32 levels.
  const std::string_view good = text.substr(0, parser.write(text, error));
  if (!error) return parser.release();
  throw Error(Code::invalid_argument, what, " is not valid JSON: ", error.message(), ", at line ",
              std::ranges::count(good, '\n') + 1, ", column ", good.size() - good.rfind('\n'));
}

std::string to_text(const json::value& value) { return repair_utf8(json::serialize(value)); }

}  // namespace space
