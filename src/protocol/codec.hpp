// Messages as bytes. A message is a plain struct, and its fields go out in order: integers as
// little-endian, strings and lists after their length, nested structs after their size.
//
// Sandboxes outlive upgrades, so host and guest may differ in age. Fields are therefore only ever
// added at the end of a struct: a reader ignores those it does not know, and defaults missing ones.
#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <boost/pfr/core.hpp>

#include "base/error.hpp"

namespace space::protocol {

template <class T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
concept Text = std::same_as<T, std::string> || std::same_as<T, std::string_view>;

template <class T>
void encode_fields(std::string& out, const T& message);

template <class T>
void encode(std::string& out, const T& value) {
  if constexpr (Scalar<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof(value));
  } else if constexpr (Text<T>) {
    encode(out, static_cast<uint32_t>(value.size()));
    out += value;
  } else if constexpr (requires { value.has_value(); }) {
    encode(out, value.has_value());
    if (value) encode(out, *value);
  } else if constexpr (requires { value.begin(); }) {
    encode(out, static_cast<uint32_t>(value.size()));
    for (const auto& item : value) encode(out, item);
  } else {
    std::string fields;
    encode_fields(fields, value);
    encode(out, fields);
  }
}

template <class T>
void encode_fields(std::string& out, const T& message) {
  boost::pfr::for_each_field(message, [&](const auto& field) { encode(out, field); });
}

inline std::string_view take(std::string_view& in, size_t count) {
  if (count > in.size()) throw Error(Code::unavailable, "a message ends in the middle of a field");
  const std::string_view taken = in.substr(0, count);
  in.remove_prefix(count);
  return taken;
}

template <class T>
T decode_fields(std::string_view in);

// Nothing is reserved ahead of the bytes that fill it, so a false length costs no memory. An enum
// may come out with a value that has no name. A string_view points into `in`.
template <class T>
T decode(std::string_view& in) {
  if constexpr (std::same_as<T, bool>) {
    return decode<uint8_t>(in) != 0;
  } else if constexpr (Scalar<T>) {
    T value;
    take(in, sizeof(value)).copy(reinterpret_cast<char*>(&value), sizeof(value));
    return value;
  } else if constexpr (Text<T>) {
    const auto size = decode<uint32_t>(in);
    return T{take(in, size)};
  } else if constexpr (requires(T value) { value.has_value(); }) {
    if (!decode<bool>(in)) return std::nullopt;
    return decode<typename T::value_type>(in);
  } else if constexpr (requires(T value) { value.begin(); }) {
    T list;
    for (auto left = decode<uint32_t>(in); left > 0; --left) {
      list.push_back(decode<typename T::value_type>(in));
    }
    return list;
  } else {
    return decode_fields<T>(decode<std::string_view>(in));
  }
}

template <class T>
T decode_fields(std::string_view in) {
  T message{};
  boost::pfr::for_each_field(message, [&]<class Field>(Field& field) {
    if (!in.empty()) field = decode<Field>(in);
  });
  return message;
}

}  // namespace space::protocol
