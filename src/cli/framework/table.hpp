// Prints API responses as aligned tables.
#pragma once

#include "base/json.hpp"
#include "cli/framework/console.hpp"

namespace space::cli {

using Row = std::vector<std::string>;

// Formats one field of a response as a table cell. The value may be untrusted, so a string with
// control characters is shown JSON-escaped.
std::string cell(const json::value& object, std::string_view key);
void print_table(const std::vector<Row>& rows);

struct Column {
  const char* title;
  const char* key;
};
// Prints an object or an array of objects, as JSON or as a table with those columns. Returns 0, so
// that a handler can return the result as its exit code.
int print_result(const json::value& answer, Format format, const std::vector<Column>& columns);

}  // namespace space::cli
