// Names for enums that are declared with BOOST_DESCRIBE_ENUM. The names go into the database and
// onto the wire, so an enumerator is never renamed.
#pragma once

#include <optional>
#include <string_view>

#include <boost/describe.hpp>

namespace space {

template <class E>
const char* name_of(E value) {
  return boost::describe::enum_to_string(value, "unknown");
}

template <class E>
std::optional<E> parse_enum(std::string_view name) {
  std::optional<E> found;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<E>>([&](auto enumerator) {
    if (name == enumerator.name) found = enumerator.value;
  });
  return found;
}

}  // namespace space
