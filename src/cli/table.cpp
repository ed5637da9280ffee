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

int show(const json::value& answer, Format format, const std::vector<Column>& columns) {
  if (format == Format::json) {
    print(to_text(answer));
    return 0;
  }
  std::vector<Row> rows(1);
  for (const Column& column : columns) rows[0].emplace_back(column.title);
  for (const json::value& item : answer.is_array() ? answer.as_array() : json::array{answer}) {
    Row& row = rows.emplace_back();
    for (const Column& column : columns) row.push_back(cell(item, column.key));
  }
  print_table(rows);
  return 0;
}

}  // namespace space::cli
