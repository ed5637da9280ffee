#pragma once

#include <optional>
#include <string_view>

namespace space::api {

// Returns the contents of a file that CMakeLists.txt embeds in the program, or nullopt if there is
// no such file. `name` is the file's path in the repository.
std::optional<std::string_view> asset(std::string_view name);

}  // namespace space::api
