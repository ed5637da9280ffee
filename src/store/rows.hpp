// Maps structs that have a BOOST_DESCRIBE_STRUCT to table rows. Each member is stored in the column
// of the same name.
#pragma once

#include "base/json.hpp"
#include "base/time.hpp"
#include "store/connection.hpp"

namespace space::store {

// Converts a value for storage. A time becomes microseconds since 1970, an enum becomes its name,
// and a struct or a list becomes JSON.
template <class T>
Cell to_cell(const T& value) {
  if constexpr (IsOptional<T>) {
    return value ? to_cell(*value) : Cell{};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<int64_t>(value);
  } else if constexpr (std::same_as<T, Time>) {
    return value.time_since_epoch().count();
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (IsId<T> || std::same_as<T, std::string>) {
    return cat(value);
  } else {
    return to_text(to_json(value));
  }
}

template <class T>
T from_cell(Cell& cell) {
  if constexpr (IsOptional<T>) {
    return cell.index() == 0 ? T{} : T{from_cell<typename T::value_type>(cell)};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(std::get<int64_t>(cell));
  } else if constexpr (std::same_as<T, Time>) {
    return Time{Duration{std::get<int64_t>(cell)}};
  } else if constexpr (std::same_as<T, std::string>) {
    return std::move(std::get<std::string>(cell));
  } else if constexpr (std::is_enum_v<T> || IsId<T>) {
    return from_json<T>(json::value(std::get<std::string>(cell)));
  } else {
    return from_json<T>(parse_json(std::get<std::string>(cell), "a stored record"));
  }
}

template <class... Values>
std::vector<Row> run(Connection& db, const std::string& sql, const Values&... values) {
  return db.run(sql, Row{to_cell(values)...});
}

template <class... Values>
void post(Connection& db, const std::string& sql, const Values&... values) {
  db.post(sql, Row{to_cell(values)...});
}

// Runs a query and returns the first column of each row.
template <class T, class... Values>
std::vector<T> column(Connection& db, const std::string& sql, const Values&... values) {
  std::vector<T> found;
  for (Row& row : run(db, sql, values...)) found.push_back(from_cell<T>(row.at(0)));
  return found;
}

// Generates the SQL that saves and loads the records of type T in one table.
template <class T>
class Table {
 public:
  // `key` lists the columns of the primary key.
  explicit Table(std::string_view name, std::string_view key = "id") {
    std::vector<std::string> columns;
    std::vector<std::string> placeholders;
    const T example{};
    for_each_member(example, [&](const char* column, const auto&) {
      columns.emplace_back(column);
      placeholders.push_back(cat('?', columns.size()));
    });
    const std::string column_list = join(columns, ", ");
    const std::string placeholder_list = join(placeholders, ", ");
    select_ = cat("SELECT ", column_list, " FROM ", name, ' ');
    save_ = cat("INSERT INTO ", name, " (", column_list, ") VALUES (", placeholder_list,
                ") ON CONFLICT (", key, ") DO UPDATE SET (", column_list, ") = (", placeholder_list,
                ')');
  }

  // Inserts the record, or replaces the one that has the same primary key.
  void save(Connection& db, const T& record) const {
    Row row;
    for_each_member(record,
                    [&](const char*, const auto& member) { row.push_back(to_cell(member)); });
    db.post(save_, row);
  }

  // Returns the records that `clause` selects. `clause` is the SQL that follows the table's name.
  template <class... Values>
  std::vector<T> all(Connection& db, std::string_view clause, const Values&... values) const {
    std::vector<T> records;
    for (Row& row : run(db, cat(select_, clause), values...)) {
      auto cell = row.begin();
      for_each_member(records.emplace_back(), [&]<class Member>(const char*, Member& member) {
        member = from_cell<Member>(*cell++);
      });
    }
    return records;
  }

  // Like `all`, but returns only the first record, or nullopt.
  template <class... Values>
  std::optional<T> one(Connection& db, std::string_view clause, const Values&... values) const {
    std::vector<T> records = all(db, clause, values...);
    if (records.empty()) return std::nullopt;
    return std::move(records.front());
  }

 private:
  std::string select_;
  std::string save_;
};

}  // namespace space::store
