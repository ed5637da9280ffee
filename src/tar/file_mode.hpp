#pragma once

#include <sys/types.h>

#include <string_view>

namespace space::tar {

// Returns the permissions that a file with the mode `current`, which includes its type, has after
// chmod(1) with `change`. That is octal, such as 755, or symbolic, such as u=rwX,go-w. Throws if it
// is neither.
mode_t changed_permissions(std::string_view change, mode_t current);

}  // namespace space::tar
