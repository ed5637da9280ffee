#pragma once

#include "base/json.hpp"
#include "cli/framework/console.hpp"

namespace space::cli {

using Row = std::vector<std::string>;

// One field of an answer. It may be someone else's text, and must not drive the terminal.
std::string cell(const json::value& object, std::string_view key);
void print_table(const std::vector<Row>& rows);

struct Column {
  const char* title;
  const char* key;
};
// Prints an object, or an array of them. Returns the exit code.
int print_result(const json::value& answer, Format format, const std::vector<Column>& columns);

}  // namespace space::cli
