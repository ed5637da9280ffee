#pragma once

namespace space {

// A registry login with this user name has an OAuth refresh token in place of a password. Docker's
// credential helpers mark such a login in the same way.
constexpr const char* kIdentityTokenUser = "<token>";

}  // namespace space
