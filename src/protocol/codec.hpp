// The binary encoding of the messages between host and guest. A message is a plain struct, and its
// fields are written in order. Integers are little-endian. Strings and nested structs are prefixed
// with their length in bytes, a list with its number of items, and an optional with a byte that
// says whether it is set.
//
// Sandboxes keep running through an upgrade, so host and guest may be of different versions. New
// fields must therefore be added only at the end of a struct. A reader ignores trailing fields that
// it does not know, and leaves missing fields at their defaults.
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

// Removes the first `count` bytes from `in` and returns them. Throws if `in` is shorter.
inline std::string_view take(std::string_view& in, size_t count) {
  if (count > in.size()) throw Error(Code::unavailable, "a message ends in the middle of a field");
  const std::string_view taken = in.substr(0, count);
  in.remove_prefix(count);
  return taken;
}

template <class T>
T decode_fields(std::string_view in);

// Decodes one value from the front of `in`. The input is untrusted, so no memory is reserved for a
// length before the bytes themselves have been seen. Enums are not validated, and may come out with
// a value that has no enumerator. A decoded string_view points into `in`.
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
