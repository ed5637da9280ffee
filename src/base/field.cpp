#include "base/field.hpp"

#include "base/crypto.hpp"

namespace space {

Field Field::operator[](std::string_view key) const {
  const bool is_absent_part = !*this && !path_.empty();
  return {is_absent_part ? nullptr : object().if_contains(key),
          cat(path_, path_.empty() ? "" : ".", key)};
}

std::vector<Field> Field::items() const {
  if (!*this || !value_->is_array()) throw wrong_shape("an array");
  std::vector<Field> fields;
  for (const json::value& item : value_->get_array())
    fields.push_back({&item, cat(path_, '[', fields.size(), ']')});
  return fields;
}

std::vector<std::string> Field::keys() const {
  std::vector<std::string> names;
  for (const auto& item : object()) names.emplace_back(item.key());
  return names;
}

std::string Field::bytes() const {
  if (!*this || !value_->is_string()) throw wrong_shape("a string");
  if (auto decoded = from_base64(value_->get_string())) return std::move(*decoded);
  throw invalid_field(path_, "is not standard padded base64");
}

void Field::reject_unknown_keys(std::initializer_list<std::string_view> known) const {
  for (const auto& item : object()) {
    if (std::ranges::count(known, std::string_view{item.key()}) > 0) continue;
    const std::string field = (*this)[item.key()].path();
    throw Error(Code::wrong_shape, "the field ", quote(field), " is unknown").with("field", field);
  }
}

Error Field::wrong_shape(std::string_view expected) const {
  if (path_.empty()) return Error(Code::wrong_shape, "the body must be ", expected);
  return Error(Code::wrong_shape, path_, *this ? " must be " : " is required, as ", expected)
      .with("field", path_);
}

const json::object& Field::object() const {
  if (!*this || !value_->is_object()) throw wrong_shape("an object");
  return value_->get_object();
}

void Field::read(std::string& out) const {
  if (!*this || !value_->is_string()) throw wrong_shape("a string");
  out = value_->get_string();
}

void Field::read(int64_t& out) const {
  if (!*this || !value_->is_int64()) throw wrong_shape("a 64-bit integer");
  out = value_->get_int64();
}

void Field::read(bool& out) const {
  if (!*this || !value_->is_bool()) throw wrong_shape("true or false");
  out = value_->get_bool();
}

void Field::read(Duration& out) const {
  const auto text = as<std::string>();
  const std::optional<Duration> duration = parse_duration(text);
  if (!duration)
    throw invalid_field(path_, quote(text), " is not a duration such as 30s, 1.5m, 2h or 1d");
  out = *duration;
}

// Accepts a string, an integer or a boolean, but no floating-point number.
void Field::read(json::value& out) const {
  if (!*this || !(value_->is_string() || value_->is_int64() || value_->is_bool())) {
    throw wrong_shape("a string, a 64-bit integer or a boolean");
  }
  out = *value_;
}

}  // namespace space
