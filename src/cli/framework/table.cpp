#include "cli/framework/table.hpp"

namespace space::cli {
namespace {

// The length of a timestamp without its fraction of a second.
constexpr size_t kTimestampLength = std::string_view{"2000-01-01T00:00:00"}.size();

// Returns the number of UTF-8 characters. A character that terminals draw twice as wide still
// counts as one.
size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string cell(const json::value& object, std::string_view key) {
  const json::value& value = object.at(key);
  if (value.is_null()) return "-";
  const auto plain = [](const json::value& item) {
    const bool is_plain = item.is_string() && !has_control_characters(item.get_string());
    return escape_control_codes(is_plain ? cat(item.get_string()) : to_text(item));
  };
  if (key.ends_with("_at")) return plain(value).substr(0, kTimestampLength) + 'Z';
  if (!value.is_array()) return plain(value);
  Row items;
  for (const json::value& item : value.get_array()) items.push_back(plain(item));
  return items.empty() ? "-" : join(items, ",");
}

void print_table(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows.at(0).size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  for (Row row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) row[i].append(widths[i] - width_of(row[i]), ' ');
    print(join(row, "  "));
  }
}

int print_result(const json::value& answer, Format format, const std::vector<Column>& columns) {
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
