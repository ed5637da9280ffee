#pragma once

#include <optional>
#include <string_view>

namespace space::api {

// A file that CMakeLists.txt has built into the program, by its path in the repository.
std::optional<std::string_view> asset(std::string_view name);

}  // namespace space::api
