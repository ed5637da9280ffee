#include "cli/table.hpp"

#include "cli/api_client.hpp"
#include "cli/console.hpp"

namespace space::cli {

std::string cell(const json::value& object, std::string_view key) {
  const json::value& value = object.at(key);
  if (value.is_null()) return "-";
  return value.is_string() && !has_control_characters(value.get_string()) ? text_at(object, key)
                                                                          : to_text(value);
}

void print_table(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows.at(0).size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (Row row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) row[i].resize(widths[i], ' ');
    print(join(row, "  "));
  }
}

}  // namespace space::cli
