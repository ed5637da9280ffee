// Converts between enums that are declared with BOOST_DESCRIBE_ENUM and their names. The names are
// stored in the database and sent over the network, so never rename an enumerator.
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
