#pragma once

#include <functional>

#include "model/network_policy.hpp"

namespace space::store {

class Connection;

// Returns a description of a sandbox or a template whose network policy `matches`, if there is one.
// Every such policy must have `text` in it.
std::optional<std::string> find_policy_user(
    Connection& db, const OrgId& org, const std::string& text,
    const std::function<bool(const NetworkPolicy&)>& matches);

}  // namespace space::store
