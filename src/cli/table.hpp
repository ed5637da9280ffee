#pragma once

#include "base/json.hpp"

namespace space::cli {

using Row = std::vector<std::string>;

// One field of an answer. It may be someone else's text, and must not drive the terminal.
std::string cell(const json::value& object, std::string_view key);
void print_table(const std::vector<Row>& rows);

}  // namespace space::cli
