// Converts structs to and from JSON, using their BOOST_DESCRIBE_STRUCT. A member that is missing
// from the JSON keeps its default, and an empty optional is omitted. A struct can therefore gain
// members and still read JSON that was stored earlier.
#pragma once

#include <optional>
#include <string>

#include <boost/json/value.hpp>

#include "base/enums.hpp"
#include "base/id.hpp"
#include "base/time.hpp"

namespace space {

namespace json = boost::json;

// Throws Code::invalid_argument for invalid JSON. `what` names the text in the error message.
json::value parse_json(std::string_view text, std::string_view what);
// Serializes `value`. The result is valid UTF-8, because invalid bytes become U+FFFD.
std::string to_text(const json::value& value);

template <class T>
concept IsOptional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept IsDuration = std::same_as<T, std::chrono::duration<typename T::rep, typename T::period>>;

// Calls visit(name, member) for each described member of `record`.
template <class T, class Visit>
void for_each_member(T& record, const Visit& visit) {
  using Members =
      boost::describe::describe_members<std::remove_const_t<T>, boost::describe::mod_public>;
  boost::mp11::mp_for_each<Members>(
      [&](auto member) { visit(member.name, record.*member.pointer); });
}

template <class T>
json::value to_json(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (IsId<T>) {
    return json::value(value.str());
  } else if constexpr (IsOptional<T>) {
    return value ? to_json(*value) : json::value();
  } else if constexpr (IsDuration<T>) {
    return value.count();
  } else if constexpr (std::same_as<T, Time>) {
    return value.time_since_epoch().count();
  } else if constexpr (std::is_constructible_v<json::value, T>) {
    return json::value(value);
  } else if constexpr (requires { typename T::mapped_type; }) {
    json::object object;
    for (const auto& [key, item] : value) object[key] = to_json(item);
    return object;
  } else if constexpr (requires { value.begin(); }) {
    json::array array;
    for (const auto& item : value) array.push_back(to_json(item));
    return array;
  } else {
    json::object object;
    for_each_member(value, [&](const char* name, const auto& member) {
      if (json::value item = to_json(member); !item.is_null()) object[name] = std::move(item);
    });
    return object;
  }
}

template <class T>
T from_json(const json::value& value) {
  if constexpr (std::same_as<T, json::value>) {
    return value;
  } else if constexpr (std::same_as<T, bool>) {
    return value.as_bool();
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value.to_number<T>();
  } else if constexpr (std::same_as<T, std::string>) {
    return std::string{value.as_string()};
  } else if constexpr (std::is_enum_v<T>) {
    if (const auto known = parse_enum<T>(value.as_string())) return *known;
    throw Error(Code::internal, "a stored record has the unknown value ", to_text(value));
  } else if constexpr (IsId<T>) {
    return value.as_string().empty() ? T{} : T::parse(value.as_string());
  } else if constexpr (IsOptional<T>) {
    return value.is_null() ? T{} : T{from_json<typename T::value_type>(value)};
  } else if constexpr (IsDuration<T>) {
    return T{value.as_int64()};
  } else if constexpr (std::same_as<T, Time>) {
    return Time{Duration{value.as_int64()}};
  } else if constexpr (requires { typename T::mapped_type; }) {
    T map;
    for (const auto& item : value.as_object()) {
      map.emplace(item.key(), from_json<typename T::mapped_type>(item.value()));
    }
    return map;
  } else if constexpr (requires { typename T::value_type; }) {
    T list;
    for (const auto& item : value.as_array())
      list.push_back(from_json<typename T::value_type>(item));
    return list;
  } else {
    T record{};
    for_each_member(record, [&]<class Member>(const char* name, Member& member) {
      if (const auto* item = value.as_object().if_contains(name)) member = from_json<Member>(*item);
    });
    return record;
  }
}

}  // namespace space
