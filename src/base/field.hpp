#pragma once

#include <map>

#include "base/json.hpp"
#include "base/time.hpp"

namespace space {

// Reads and validates a value in untrusted JSON, such as a request body. A Field knows its path in
// the document, so every error can name the field. A missing value is treated like null.
class Field {
 public:
  explicit Field(const json::value& body) : value_(&body) {}
  Field(const json::value& value, std::string name) : value_(&value), path_(std::move(name)) {}

  Field operator[](std::string_view key) const;
  explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
  const std::string& path() const { return path_; }
  bool is_string() const { return value_ != nullptr && value_->is_string(); }
  // True for {} and [].
  bool is_empty() const { return *value_ == json::object{} || *value_ == json::array{}; }

  // Returns the value. Throws Code::wrong_shape if it is missing or has another type.
  template <class T>
  T as() const {
    T out{};
    read(out);
    return out;
  }

  template <class T>
  std::optional<T> optional() const {
    if (!*this) return std::nullopt;
    return as<T>();
  }

  template <class T>
  T value_or(T fallback) const {
    return *this ? as<T>() : std::move(fallback);
  }

  std::vector<Field> items() const;
  std::vector<Field> items_if_any() const { return *this ? items() : std::vector<Field>{}; }
  std::vector<std::string> keys() const;
  std::string bytes() const;  // Decodes a base64 string.
  // Throws Code::wrong_shape if this object has a key that is not in `known`.
  void reject_unknown_keys(std::initializer_list<std::string_view> known) const;
  Error wrong_shape(std::string_view expected) const;

 private:
  Field(const json::value* value, std::string path) : value_(value), path_(std::move(path)) {}

  const json::object& object() const;
  void read(std::string& out) const;
  void read(int64_t& out) const;
  void read(bool& out) const;
  void read(Duration& out) const;
  void read(json::value& out) const;

  template <class T>
  void read(std::vector<T>& out) const {
    for (const Field& item : items()) out.push_back(item.as<T>());
  }

  template <class T>
  void read(std::map<std::string, T>& out) const {
    for (const auto& item : object()) out.emplace(item.key(), (*this)[item.key()].template as<T>());
  }

  const json::value* value_;
  std::string path_;
};

}  // namespace space
